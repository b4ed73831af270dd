"""Exports an ImageNet classifier, with the pixels of two photographs and the labels' names."""

from pathlib import Path

import torch
import transformers

from exporters import export_both_ways, write_task
from photographs import CAT, COFFEE


class Classifier(torch.nn.Module):
    def __init__(self, model: transformers.PreTrainedModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.model(*inputs).logits


def export_classifier(model: transformers.PreTrainedModel, folder: Path) -> None:
    processor = transformers.AutoImageProcessor.from_pretrained(model.name_or_path)

    def pixels(*photographs: object) -> torch.Tensor:
        return processor(list(photographs), return_tensors="pt").pixel_values

    both = pixels(CAT, COFFEE)
    export_both_ways(Classifier(model), {"pixel_values": (both, {0: "batch"})}, ["logits"], folder)
    write_task(folder, labels=model.config.id2label, cat=pixels(CAT), catAndCoffee=both)
