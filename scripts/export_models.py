"""Exports the PyTorch models that the tests and the benchmark run, into the given folder."""

import sys
from pathlib import Path

import torch
import torchvision
import transformers


def with_seeded_weights(model: torch.nn.Module) -> torch.nn.Module:
    """Gives an untrained network the batch statistics of a trained one.

    Without them the activations vanish, and any engine would agree on the output.
    """
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
            torch.nn.init.uniform_(layer.weight, 0.5, 1.5)
            torch.nn.init.normal_(layer.bias, std=0.2)
    with torch.no_grad():
        model.train()(torch.randn(8, 3, 224, 224))
    return model.eval()


def export_classifier(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    torch.onnx.export(
        with_seeded_weights(torchvision.models.get_model(name)),
        (torch.randn(2, 3, 224, 224),),
        folder / f"{name}.onnx",
        input_names=["input"],
        output_names=["logits"],
        dynamic_shapes=({0: "batch"},),
        external_data=False,
        verbose=False,
    )


class Encoder(torch.nn.Module):
    """MiniLM with the inputs and the output of its ONNX file on the hub."""

    def __init__(self) -> None:
        super().__init__()
        self.bert = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, types: torch.Tensor) -> torch.Tensor:
        result = self.bert(input_ids=ids, attention_mask=mask, token_type_ids=types)
        hidden: torch.Tensor = result.last_hidden_state
        return hidden


def export_minilm(folder: Path) -> None:
    ids = torch.randint(1000, 2000, (2, 9))
    mask = torch.ones_like(ids)
    mask[1, 6:] = 0
    free = {0: "batch", 1: "length"}
    torch.onnx.export(
        Encoder().eval(),
        (ids, mask, torch.zeros_like(ids)),
        folder / "minilm_pytorch.onnx",
        input_names=["input_ids", "attention_mask", "token_type_ids"],
        output_names=["last_hidden_state"],
        dynamic_shapes=(free, free, free),
        external_data=False,
        verbose=False,
    )


def main() -> None:
    folder = Path(sys.argv[1])
    export_classifier("mobilenet_v2", folder)
    export_classifier("resnet18", folder)
    export_minilm(folder)


if __name__ == "__main__":
    main()
