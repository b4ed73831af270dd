"""Converts the benchmark's MobileNetV2 and MiniLM to float16."""

import sys
from pathlib import Path

from half_floats import write_float16

if __name__ == "__main__":
    folder, mobilenet, minilm = map(Path, sys.argv[1:])
    write_float16(mobilenet, folder / "mobilenet_v2.onnx")
    write_float16(minilm, folder / "minilm.onnx")
