"""Quantizes ONNX files with onnxruntime's tools, and checks that each gained its operators."""

from collections.abc import Iterable
from pathlib import Path

import onnx
import torch
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer


def require_operators(path: Path, operators: set[str]) -> None:
    if missing := operators - {node.op_type for node in onnx.load(path).graph.node}:
        raise RuntimeError(f"{path} has no {', '.join(sorted(missing))}")


def write_dynamic_int8(source: Path, path: Path) -> None:
    """Takes the defaults: weights in the whole range of int8, with one scale for each tensor."""
    path.parent.mkdir(exist_ok=True)
    # Shape inference does not see through onnxruntime's own operators.
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantization.quantize_dynamic(source, path, extra_options=options)
    require_operators(path, {"DynamicQuantizeLinear", "MatMulInteger"})


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, source: Path, batches: Iterable[torch.Tensor]) -> None:
        name = onnx.load(source).graph.input[0].name
        self.feeds = ({name: batch.numpy()} for batch in batches)

    def get_next(self) -> dict[str, object] | None:
        return next(self.feeds, None)


def write_qdq(source: Path, path: Path, batches: list[torch.Tensor]) -> None:
    """Takes the default types, int8 throughout, with a scale for each channel of the weights."""
    path.parent.mkdir(exist_ok=True)
    quantization.quantize_static(source, path, Calibration(source, batches), per_channel=True)
    require_operators(path, {"QuantizeLinear", "DequantizeLinear", "Conv"})


def with_own_biases(source: Path) -> onnx.ModelProto:
    """In QLinear form, the quantizer would scale a shared bias for only its first convolution."""
    model = onnx.load(source)
    weights = {weight.name: weight for weight in model.graph.initializer}
    used: set[str] = set()
    for node in model.graph.node:
        if node.op_type != "Conv" or len(node.input) < 3:
            continue
        if node.input[2] in used:
            bias = model.graph.initializer.add()
            bias.CopyFrom(weights[node.input[2]])
            bias.name = node.input[2] = f"{node.output[0]}_bias"
        used.add(node.input[2])
    return model


def write_qlinear(source: Path, path: Path, batches: list[torch.Tensor]) -> None:
    """Has uint8 activations, and int8 weights with a scale for each channel."""
    path.parent.mkdir(exist_ok=True)
    quantization.quantize_static(
        with_own_biases(source),
        path,
        Calibration(source, batches),
        quant_format=quantization.QuantFormat.QOperator,
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
    )
    require_operators(path, {"QLinearConv", "QLinearAdd"})


def write_int4(
    model: onnx.ModelProto, path: Path, *, zero_points: bool, tables: bool = True
) -> None:
    """Puts constant matrices, and embedding `tables`, in blocks of 32. `model` needs opset 21."""
    quantizer = MatMulNBitsQuantizer(
        model,
        bits=4,
        block_size=32,
        is_symmetric=not zero_points,
        op_types_to_quantize=("MatMul", "Gather") if tables else ("MatMul",),
    )
    quantizer.process()
    path.parent.mkdir(exist_ok=True)
    quantizer.model.save_model_to_file(str(path))
    require_operators(path, {"MatMulNBits"})
