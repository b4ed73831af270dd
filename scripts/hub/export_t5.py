"""Exports T5-small into the given folder, with its tokenizer and PyTorch's tokens for a request."""

import sys
from pathlib import Path

import torch
import transformers

from encoder_decoder import export_encoder_decoder
from exporters import write_task

REPOSITORY = "google-t5/t5-small"
REQUEST = "translate English to German: The house is wonderful and the garden is small."


def main(folder: Path) -> None:
    # With the default attention, dynamo fails on a view of a transposed tensor.
    model = transformers.T5ForConditionalGeneration.from_pretrained(
        REPOSITORY, attn_implementation="eager"
    )
    export_encoder_decoder(model, torch.randint(1000, (2, 7)), folder, fixed_length=False)

    tokenizer = transformers.AutoTokenizer.from_pretrained(REPOSITORY)
    tokenizer.save_pretrained(folder)
    source = tokenizer(REQUEST, return_tensors="pt").input_ids
    start, *tokens = model.generate(source, do_sample=False, max_new_tokens=40)[0].tolist()
    write_task(
        folder, source=source, prompt=[start], end=tokenizer.eos_token_id, pytorchTokens=tokens
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
