"""Quantizes the benchmark's classifiers statically, each into a folder of its name."""

import sys
from pathlib import Path

import torch

from quantization import write_qdq, write_qlinear

if __name__ == "__main__":
    folder, *sources = map(Path, sys.argv[1:])
    torch.manual_seed(0)
    # Their weights are seeded, and they are run on such noise.
    noise = list(torch.rand(8, 1, 3, 224, 224) * 2 - 1)
    for source in sources:
        write_qdq(source, folder / source.stem / "qdq.onnx", noise)
        write_qlinear(source, folder / source.stem / "qlinear.onnx", noise)
