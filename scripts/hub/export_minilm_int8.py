"""Quantizes MiniLM dynamically, as it is on the hub and with onnxruntime's fused operators."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import onnxruntime

from quantization import require_operators, write_dynamic_int8


def write_optimized(source: Path, path: Path) -> None:
    """Only a session fuses the quantized products. At this level its graph suits any machine."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(source, options)


def main(folder: Path, plain: Path, fused: Path) -> None:
    write_dynamic_int8(plain, folder / "dynamic.onnx")
    with TemporaryDirectory() as scratch:
        for name, source in {"fused": fused, "optimized": plain}.items():
            quantized = Path(scratch) / f"{name}.onnx"
            write_dynamic_int8(source, quantized)
            write_optimized(quantized, folder / f"{name}.onnx")
    require_operators(folder / "fused.onnx", {"QAttention", "DynamicQuantizeMatMul"})
    # Attention that is not fused has three products of one quantized input.
    require_operators(folder / "optimized.onnx", {"MatMulIntegerToFloat"})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
