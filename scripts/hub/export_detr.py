"""Exports DETR into the given folder, with the pixels of two photographs and the labels' names."""

import sys
from pathlib import Path

import torch
import transformers

from exporters import Inputs, export_both_ways, write_task
from photographs import CAT, COFFEE

REPOSITORY = "facebook/detr-resnet-50"


class Detector(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModelForObjectDetection.from_pretrained(REPOSITORY)

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        pixels, mask = inputs
        result = self.model(pixel_values=pixels, pixel_mask=mask)
        return result.logits, result.pred_boxes


def main(folder: Path) -> None:
    detector = Detector()
    inputs: Inputs = {
        "pixel_values": (torch.randn(2, 3, 160, 224), {0: "batch", 2: "height", 3: "width"}),
        "pixel_mask": (torch.ones(2, 160, 224).long(), {0: "batch", 1: "height", 2: "width"}),
    }
    export_both_ways(detector, inputs, ["logits", "pred_boxes"], folder)

    # At their own sizes, which differ, so that the batch is padded.
    processor = transformers.AutoImageProcessor.from_pretrained(REPOSITORY, do_resize=False)
    write_task(
        folder,
        labels=detector.model.config.id2label,
        cat=dict(processor([CAT], return_tensors="pt")),
        catAndCoffee=dict(processor([CAT, COFFEE], return_tensors="pt")),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
