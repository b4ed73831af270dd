"""Converts SmolLM2 to a GGUF file in float32, with the converter in llama.cpp's source folder."""

import subprocess
import sys
from pathlib import Path

import transformers

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]


def main(source: Path, scratch: Path, output: Path) -> None:
    for name in FILES:
        (scratch / name).symlink_to(transformers.utils.cached_file(REPOSITORY, name))
    converter: list[str | Path] = [sys.executable, source / "convert_hf_to_gguf.py"]
    subprocess.run([*converter, scratch, "--outtype=f32", "--outfile", output], check=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
