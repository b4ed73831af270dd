"""Exports ResNet-50 into the given folder."""

import sys
from pathlib import Path

import torch
import transformers

from image_classifier import export_classifier

REPOSITORY = "microsoft/resnet-50"


def fold_batch_norms(model: torch.nn.Module) -> None:
    """Left to do this, dynamo's optimizer gives one bias to convolutions that share an input."""
    for layer in list(model.modules()):
        if hasattr(layer, "normalization"):
            folded = torch.nn.utils.fuse_conv_bn_eval(layer.convolution, layer.normalization)
            layer.convolution, layer.normalization = folded, torch.nn.Identity()


if __name__ == "__main__":
    model = transformers.AutoModelForImageClassification.from_pretrained(REPOSITORY)
    fold_batch_norms(model)
    export_classifier(model, Path(sys.argv[1]))
