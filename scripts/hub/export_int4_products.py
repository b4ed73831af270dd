"""Writes a model of nothing but the int4 matrix products of one step of SmolLM2-135M."""

import sys
from pathlib import Path

import torch

from graph_writer import FLOAT, GraphWriter, Ports
from quantization import write_int4

LAYERS, HIDDEN, KEYS, INNER, VOCABULARY = 30, 576, 192, 1536, 49152


def main(folder: Path) -> None:
    torch.manual_seed(0)
    writer = GraphWriter()
    outputs: Ports = {}

    def product(x: str, depth: int, width: int) -> str:
        """Each has weights of its own, scaled so that the values keep their size."""
        return writer.add("MatMul", [x, writer.constant(torch.randn(depth, width) / depth**0.5)])

    def side_product(x: str, width: int) -> None:
        """No other product reads it, so it is an output, lest an engine drop it."""
        outputs[product(x, HIDDEN, width)] = (FLOAT, ["rows", width])

    x = "x"
    for _ in range(LAYERS):
        side_product(x, KEYS)
        side_product(x, KEYS)
        x = product(product(x, HIDDEN, HIDDEN), HIDDEN, HIDDEN)
        side_product(x, INNER)
        x = product(product(x, HIDDEN, INNER), INNER, HIDDEN)
    side_product(x, VOCABULARY)
    model = writer.model({"x": (FLOAT, ["rows", HIDDEN])}, outputs)
    write_int4(model, folder / "model.onnx", zero_points=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
