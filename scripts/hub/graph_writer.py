"""Collects the nodes and the weights of an ONNX model."""

from collections.abc import Sequence

import onnx
import torch

FLOAT, INT32, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT32, onnx.TensorProto.INT64

# By name: the element type, and each size or its name.
Ports = dict[str, tuple[int, Sequence[int | str]]]


class GraphWriter:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def constant(self, value: torch.Tensor) -> str:
        name = f"constant_{len(self.weights)}"
        self.weights.append(onnx.numpy_helper.from_array(value.detach().numpy(), name))
        return name

    def name(self) -> str:
        """A name for an output of the next node."""
        return f"value_{len(self.nodes)}"

    def add(
        self, operator: str, inputs: list[str], outputs: Sequence[str] = (), **attributes: object
    ) -> str:
        """Returns the first output. `operator` has its domain and a dot before it, if any."""
        domain, _, kind = operator.rpartition(".")
        outputs = outputs or [self.name()]
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(
            onnx.helper.make_node(kind, inputs, outputs, name, domain=domain, **attributes)
        )
        return outputs[0]

    def model(self, inputs: Ports, outputs: Ports) -> onnx.ModelProto:
        def declare(ports: Ports) -> list[onnx.ValueInfoProto]:
            return [onnx.helper.make_tensor_value_info(name, *port) for name, port in ports.items()]

        graph = onnx.helper.make_graph(
            self.nodes, "graph", declare(inputs), declare(outputs), self.weights
        )
        opsets = [onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid("com.microsoft", 1)]
        return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10)
