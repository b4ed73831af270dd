"""Writes the models of `npm run bench -- sweep` into the given folder, about 2 GB in all.

cases.json lists their names and families. Each has NAME.onnx, NAME.json with the name, type and
shape of each input, and NAME.bin with those inputs one after another.
"""

import json
import sys
from pathlib import Path
from typing import Any

import onnx
from onnx import helper, numpy_helper

import control_flow
import convolutions
import elementwise
import images
import movement
import products
import reductions
import signals
from case import Case, onnx_type

FAMILIES = {
    "Elementwise": elementwise.cases,
    "Reductions": reductions.cases,
    "Movement": movement.cases,
    "Images": images.cases,
    "Convolutions": convolutions.cases,
    "Products": products.cases,
    "Signals and random": signals.cases,
    "Control flow": control_flow.cases,
}


def declare_output_types(model: Any) -> None:
    """onnxruntime needs them. An output whose type ONNX cannot infer is float32."""
    inferred = onnx.shape_inference.infer_shapes(model).graph
    types = {each.name: each.type.tensor_type.elem_type for each in inferred.value_info}
    for output, found in zip(model.graph.output, inferred.output, strict=True):
        output.type.tensor_type.elem_type = (
            found.type.tensor_type.elem_type or types.get(output.name) or onnx.TensorProto.FLOAT
        )


def model_of(case: Case) -> Any:
    inputs = [
        helper.make_tensor_value_info(name, onnx_type(value.dtype), value.shape)
        for name, value in case.feeds.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in case.outputs]
    constants = [numpy_helper.from_array(value, name) for name, value in case.constants.items()]
    model = helper.make_model(
        helper.make_graph(case.nodes, case.name, inputs, outputs, constants),
        opset_imports=[helper.make_opsetid("", case.opset)],
        ir_version=10,
    )
    declare_output_types(model)
    return model


def write(case: Case, folder: Path) -> None:
    onnx.save(model_of(case), folder / f"{case.name}.onnx")
    inputs = [
        {"name": name, "type": str(value.dtype), "shape": value.shape}
        for name, value in case.feeds.items()
    ]
    (folder / f"{case.name}.json").write_text(json.dumps(inputs))
    with (folder / f"{case.name}.bin").open("wb") as file:
        file.writelines(value.tobytes() for value in case.feeds.values())


def main() -> None:
    folder = Path(sys.argv[1])
    listed = []
    for family, cases in FAMILIES.items():
        for case in cases():
            write(case, folder)
            listed.append({"name": case.name, "family": family})
    (folder / "cases.json").write_text(json.dumps(listed))


if __name__ == "__main__":
    main()
