"""Exports seeded networks that only the GPU's benchmark and slow tests run, into the given folder.

Each has something that could send work back to the CPU: channel shuffles, squeeze-and-excite, and
positions computed from the token ids.
"""

import sys
from pathlib import Path

import torch
import torchvision
import transformers

from export_models import export_classifier, with_seeded_weights


def export_shufflenet(folder: Path) -> None:
    torch.manual_seed(0)
    model = torchvision.models.shufflenet_v2_x1_0()
    # The exporter names a bias that it makes after the convolution's input. Two convolutions of one
    # input would then share a bias, which fits only one of them.
    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv2d):
            layer.bias = torch.nn.Parameter(0.1 * torch.randn(layer.out_channels))
    torch.onnx.export(
        with_seeded_weights(model),
        (torch.randn(2, 3, 224, 224),),
        folder / "shufflenet_v2_x1_0.onnx",
        input_names=["input"],
        output_names=["logits"],
        dynamic_shapes=({0: "batch"},),
        external_data=False,
        verbose=False,
    )


class Roberta(torch.nn.Module):
    """Four layers as wide as MiniLM's, with its vocabulary and its id for padding."""

    def __init__(self) -> None:
        super().__init__()
        config = transformers.RobertaConfig(
            vocab_size=30522,
            hidden_size=384,
            intermediate_size=1536,
            num_hidden_layers=4,
            num_attention_heads=12,
            pad_token_id=0,
            type_vocab_size=1,
            # With the default, attention is almost even, and a wrong mask would hardly show.
            initializer_range=0.05,
        )
        self.roberta = transformers.RobertaModel(config, add_pooling_layer=False)
        # The exporter drops a bias of zeros, which no trained network has.
        for name, weight in self.named_parameters():
            if weight.dim() == 1:
                torch.nn.init.normal_(weight, mean=float(name.endswith("weight")), std=0.1)

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        hidden: torch.Tensor = self.roberta(input_ids=ids, attention_mask=mask).last_hidden_state
        return hidden


def export_roberta(folder: Path) -> None:
    torch.manual_seed(0)
    ids = torch.randint(1000, 2000, (2, 9))
    ids[1, 6:] = 0
    free = {0: "batch", 1: "length"}
    torch.onnx.export(
        Roberta().eval(),
        (ids, (ids != 0).long()),
        folder / "roberta.onnx",
        input_names=["input_ids", "attention_mask"],
        output_names=["last_hidden_state"],
        dynamic_shapes=(free, free),
        external_data=False,
        verbose=False,
    )


def main() -> None:
    folder = Path(sys.argv[1])
    export_shufflenet(folder)
    export_classifier("mobilenet_v3_small", folder)
    export_roberta(folder)


if __name__ == "__main__":
    main()
