"""Fuses the hub's ONNX file of MiniLM, whose older graph the optimizer recognizes in full."""

import sys
from pathlib import Path

from fusion import write_fused

if __name__ == "__main__":
    folder, source = map(Path, sys.argv[1:])
    write_fused(source, folder, "bert", {"Attention", "EmbedLayerNormalization"})
