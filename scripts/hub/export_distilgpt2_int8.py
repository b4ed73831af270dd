"""Quantizes the export of distilgpt2 dynamically, and puts its tokenizer beside it."""

import sys
from pathlib import Path

import transformers

from export_distilgpt2 import REPOSITORY
from quantization import write_dynamic_int8

if __name__ == "__main__":
    folder, source = map(Path, sys.argv[1:])
    write_dynamic_int8(source, folder / "model.onnx")
    transformers.AutoTokenizer.from_pretrained(REPOSITORY).save_pretrained(folder)
