"""Takes an int4 file, a rank, and counts of tokens, threads and rounds. Prints a step's time."""

import statistics
import sys
import timeit
from pathlib import Path

import torch

from adapted_llama import dequantized_llama, take_step, with_adapters


def main(source: Path, rank: int, length: int, threads: int, rounds: int) -> None:
    torch.set_num_threads(threads)
    model = with_adapters(dequantized_llama(source), rank, alpha=rank)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    tokens = torch.randint(model.config.vocab_size, (length + 1,))
    # The first step also makes the optimizer's state.
    _, *seconds = timeit.repeat(
        lambda: take_step(model, optimizer, tokens), number=1, repeat=rounds + 1
    )
    print(1000 * statistics.median(seconds))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
