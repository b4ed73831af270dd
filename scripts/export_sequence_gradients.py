"""Exports recurrent layers and GroupQueryAttention into the given folder, with PyTorch's gradients.

TorchScript's exporter writes them, since it keeps packed sequences and takes any operator.
"""

import sys
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from export_gradients import CLASSES, WIDTH, Tensors, gradients, write

HEADS = 4
KEY_HEADS = 2
DEPTH = 8
# Only half of each head turns.
PAIRS = 2
WINDOW = 4
LONGEST = 16


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(WIDTH, 6, num_layers=2, bidirectional=True)
        self.gru = nn.GRU(12, 7, bidirectional=True)
        self.rnn = nn.RNN(14, CLASSES)
        self.head = nn.Linear(6, CLASSES)

    def forward(self, x: torch.Tensor, lengths: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        sequence, (_, cells) = self.lstm(nn.utils.rnn.pack_padded_sequence(x, lengths, True))
        _, last = self.rnn(self.gru(sequence)[0])
        return functional.cross_entropy(last[0] + self.head(cells.sum(0)), labels)


class FusedAttention(torch.autograd.Function):
    """Stands for the operator in an export, so its values do not matter."""

    @staticmethod
    def forward(_context: Any, packed: torch.Tensor, *_rest: torch.Tensor) -> torch.Tensor:
        return packed[..., : HEADS * DEPTH]

    @staticmethod
    def symbolic(graph: Any, packed: Any, *rest: Any) -> Any:
        absent = graph.op("prim::Constant")
        absent.setType(torch.OptionalType.ofTensor())
        return graph.op(
            "com.microsoft::GroupQueryAttention",
            packed,
            *[absent] * 4,
            *rest,
            num_heads_i=HEADS,
            kv_num_heads_i=KEY_HEADS,
            do_rotary_i=1,
            local_window_size_i=WINDOW,
        )


class Decoder(nn.Module):
    """Sequences are padded at their end."""

    def __init__(self) -> None:
        super().__init__()
        self.projection = nn.Linear(WIDTH, (HEADS + 2 * KEY_HEADS) * DEPTH)
        self.head = nn.Linear(HEADS * DEPTH, CLASSES)
        angles = torch.arange(LONGEST)[:, None] * torch.tensor([1, 0.1])
        self.cos = nn.Buffer(angles.cos())
        self.sin = nn.Buffer(angles.sin())

    def rotated(self, heads: torch.Tensor) -> torch.Tensor:
        cos, sin = self.cos[: heads.shape[2]], self.sin[: heads.shape[2]]
        first, second, rest = heads.split([PAIRS, PAIRS, DEPTH - 2 * PAIRS], -1)
        return torch.cat([first * cos - second * sin, first * sin + second * cos, rest], -1)

    def attended(self, packed: torch.Tensor) -> torch.Tensor:
        heads = packed.unflatten(2, (-1, DEPTH)).transpose(1, 2)
        queries, keys, values = heads.split([HEADS, KEY_HEADS, KEY_HEADS], 1)
        positions = torch.arange(packed.shape[1])
        back = positions[:, None] - positions
        result = functional.scaled_dot_product_attention(
            self.rotated(queries),
            self.rotated(keys),
            values,
            attn_mask=(back >= 0) & (back < WINDOW),
            enable_gqa=True,
        )
        return result.transpose(1, 2).flatten(2)

    def forward(self, x: torch.Tensor, lengths: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        packed = self.projection(x)
        if torch.onnx.is_in_onnx_export():
            counts = (lengths - 1).int(), lengths.max().int()
            y = FusedAttention.apply(packed, *counts, self.cos, self.sin)
        else:
            y = self.attended(packed)
        is_token = torch.arange(x.shape[1]) < lengths[:, None]
        return functional.cross_entropy(self.head((y * is_token[..., None]).mean(1)), labels)


def sequences(*lengths: int) -> Tensors:
    return {
        "x": torch.randn(len(lengths), max(lengths), WIDTH),
        "lengths": torch.tensor(lengths),
        "labels": torch.randint(CLASSES, (len(lengths),)),
    }


def write_network(model: nn.Module, folder: Path) -> None:
    """The reference has another batch and length than the export."""
    folder.mkdir()
    feeds = sequences(3, 2)
    torch.onnx.export(
        model,
        tuple(feeds.values()),
        folder / "model.onnx",
        input_names=list(feeds),
        output_names=["loss"],
        dynamic_axes={"x": {0: "batch", 1: "length"}, "lengths": [0], "labels": [0]},
        # Folding reorders the gates' weights, which then have no counterpart in PyTorch.
        do_constant_folding=False,
        dynamo=False,
    )
    write(folder / "gradients.json", gradients(model, sequences(11, 8, 8, 1)))


def main() -> None:
    folder = Path(sys.argv[1])
    torch.manual_seed(0)
    write_network(Recurrent(), folder / "recurrent")
    write_network(Decoder(), folder / "decoder")


if __name__ == "__main__":
    main()
