"""Exports two small networks into the given folder, with PyTorch's gradients and optimizer steps.

The references are computed in float64, from the float32 weights and inputs.
"""

import copy
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn import functional

Tensors = dict[str, torch.Tensor]
CLASSES = 5
WORDS = 30
WIDTH = 16


class Cnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(3, 8, 3, stride=2, padding=1),
            nn.BatchNorm2d(8),
            nn.ReLU(),
            nn.MaxPool2d(3, stride=2, padding=1),
            nn.Conv2d(8, 12, 3, padding=1, groups=2),
            nn.ReLU(),
            nn.Conv2d(12, 12, 3, padding=1, groups=12, bias=False),
            nn.BatchNorm2d(12),
            nn.ReLU(),
            nn.AvgPool2d(2),
            nn.Flatten(),
            nn.Linear(12 * 3 * 2, CLASSES),
        )

    def forward(self, x: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return functional.cross_entropy(self.layers(x), labels)


class Transformer(nn.Module):
    """Tokens have no gradient, so `x` is added to their vectors."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(WORDS, WIDTH)
        self.attention = nn.MultiheadAttention(WIDTH, 4, batch_first=True)
        self.first_norm = nn.LayerNorm(WIDTH)
        self.feed_forward = nn.Sequential(nn.Linear(WIDTH, 40), nn.GELU(), nn.Linear(40, WIDTH))
        self.second_norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, CLASSES)

    def forward(
        self, x: torch.Tensor, ids: torch.Tensor, mask: torch.Tensor, labels: torch.Tensor
    ) -> torch.Tensor:
        x = x + self.embedding(ids)
        attended, _ = self.attention(x, x, x, key_padding_mask=mask == 0, need_weights=False)
        x = self.first_norm(x + attended)
        x = self.second_norm(x + self.feed_forward(x))
        return functional.cross_entropy(self.head(x.mean(1)), labels)


def images(batch: int) -> Tensors:
    return {"x": torch.randn(batch, 3, 22, 17), "labels": torch.randint(CLASSES, (batch,))}


def sentences(batch: int, length: int = 9) -> Tensors:
    return {
        "x": torch.randn(batch, length, WIDTH),
        "ids": torch.randint(WORDS, (batch, length)),
        "mask": (torch.arange(length) < torch.randint(2, length, (batch, 1))).long(),
        "labels": torch.randint(CLASSES, (batch,)),
    }


def perturbed(model: nn.Module) -> nn.Module:
    """Scales of one and biases of zero would hide a gradient that leaves them out."""
    for tensor in model.state_dict().values():
        if tensor.ndim == 1:
            tensor += 0.3 * torch.rand_like(tensor)
    return model.eval()


def export(model: nn.Module, feeds: Tensors, folder: Path) -> None:
    program = torch.onnx.export(
        model,
        tuple(feeds.values()),
        input_names=list(feeds),
        output_names=["loss"],
        dynamic_shapes=({0: "batch"},) * len(feeds),
        # The optimizer merges and transposes weights, which then have no counterpart in PyTorch.
        optimize=False,
        verbose=False,
    )
    program.save(folder / "model.onnx")
    program.optimize()
    program.save(folder / "optimized.onnx")


def in_float64(feeds: Tensors) -> Tensors:
    return {**feeds, "x": feeds["x"].double()}


def gradients(model: nn.Module, feeds: Tensors) -> dict[str, Any]:
    model = copy.deepcopy(model).double()
    inputs = in_float64(feeds)
    values = {"x": inputs["x"].requires_grad_(), **dict(model.named_parameters())}
    loss = model(**inputs)
    loss.backward()
    return {
        "feeds": feeds,
        "loss": loss,
        "gradients": {name: value.grad for name, value in values.items()},
    }


def steps(
    model: nn.Module, batches: list[Tensors], kind: str, limit: float | None, **options: float
) -> dict[str, Any]:
    """The learning rate falls after every step."""
    model = copy.deepcopy(model).double()
    make = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[kind]
    optimizer = make(model.parameters(), **options)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
    records = []
    for feeds in batches:
        optimizer.zero_grad()
        loss = model(**in_float64(feeds))
        loss.backward()
        norm = nn.utils.clip_grad_norm_(model.parameters(), limit or torch.inf)
        records.append({"rate": schedule.get_last_lr()[0], "loss": loss, "norm": norm.item()})
        optimizer.step()
        schedule.step()
    return {
        "kind": kind,
        "limit": limit,
        "options": options,
        "steps": records,
        "weights": dict(model.named_parameters()),
    }


def training(model: nn.Module) -> dict[str, Any]:
    batches = [images(size) for size in (4, 4, 1, 7, 4, 12, 2, 4)]
    runs = [
        steps(model, batches, "sgd", None, lr=0.05),
        steps(model, batches, "sgd", 0.6, lr=0.05, momentum=0.9, weight_decay=0.05),
        steps(model, batches, "adam", None, lr=0.01),
        steps(model, batches, "adam", 0.6, lr=0.01, weight_decay=0.05),
        steps(model, batches, "adamw", None, lr=0.01),
        steps(model, batches, "adamw", 0.6, lr=0.01, weight_decay=0.2),
    ]
    return {"batches": batches, "runs": runs}


def write(path: Path, contents: dict[str, Any]) -> None:
    def plain(tensor: torch.Tensor) -> dict[str, Any]:
        kind = "float32" if tensor.is_floating_point() else "int64"
        return {"type": kind, "shape": list(tensor.shape), "data": tensor.flatten().tolist()}

    path.write_text(json.dumps(contents, default=plain))


def write_network(model: nn.Module, inputs: Callable[[int], Tensors], folder: Path) -> None:
    folder.mkdir()
    export(model, inputs(2), folder)
    write(folder / "gradients.json", gradients(model, inputs(5)))


def main() -> None:
    folder = Path(sys.argv[1])
    torch.manual_seed(0)
    cnn = perturbed(Cnn())
    write_network(cnn, images, folder / "cnn")
    write(folder / "cnn" / "training.json", training(cnn))
    write_network(perturbed(Transformer()), sentences, folder / "transformer")


if __name__ == "__main__":
    main()
