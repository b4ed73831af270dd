"""Converts an export of distilgpt2 to float16, with a float32 cache and with a float16 one."""

import sys
from pathlib import Path

import transformers

from export_distilgpt2 import REPOSITORY
from half_floats import write_float16

if __name__ == "__main__":
    folder, source = map(Path, sys.argv[1:])
    write_float16(source, folder / "float32_cache.onnx")
    write_float16(source, folder / "float16_cache.onnx", keep_io_types=["logits"])
    transformers.AutoTokenizer.from_pretrained(REPOSITORY).save_pretrained(folder)
