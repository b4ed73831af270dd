"""Converts a float32 model to float16, as the files on the hub are made."""

from pathlib import Path

import onnx
from onnxruntime.transformers.onnx_model import OnnxModel


def write_float16(source: Path, target: Path, *, keep_io_types: bool | list[str] = True) -> None:
    """The inputs and outputs stay float32: all of them, or those that `keep_io_types` names."""
    model = OnnxModel(onnx.load(source))
    model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=keep_io_types)
    target.parent.mkdir(exist_ok=True)
    model.save_model_to_file(str(target))
