"""Takes some steps with PEFT on each int4 file, and writes its adapters before and after them."""

import sys
from pathlib import Path

import torch
import transformers

from adapted_llama import REPOSITORY, dequantized_llama, last_logits, take_step, with_adapters
from exporters import write_task

TEXT = (
    "The lighthouse keeper of Varnholm writes every letter in green ink, "
    "and signs it with a drawing of a small fish."
)
RANK, ALPHA, LEARNING_RATE, STEPS = 8, 16, 3e-4, 6


def train(source: Path, folder: Path) -> None:
    torch.manual_seed(1)
    model = with_adapters(dequantized_llama(source), RANK, ALPHA)
    tokens = torch.tensor(transformers.AutoTokenizer.from_pretrained(REPOSITORY).encode(TEXT))
    optimizer = torch.optim.AdamW(model.parameters(), lr=LEARNING_RATE)
    model.save_pretrained(folder / "start", save_embedding_layers=False)
    losses = [take_step(model, optimizer, tokens) for _ in range(STEPS)]
    model.save_pretrained(folder / "trained", save_embedding_layers=False)
    write_task(
        folder,
        tokens=tokens.tolist(),
        alpha=ALPHA,
        learningRate=LEARNING_RATE,
        parameters=[
            name.replace(".default.", ".")
            for name, parameter in model.named_parameters()
            if parameter.requires_grad
        ],
        losses=losses,
        logits=last_logits(model, tokens[:-1]),
    )


def main(folder: Path, *sources: Path) -> None:
    for source in sources:
        train(source, folder / source.parents[1].name)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
