"""Exports ViT-base into the given folder."""

import sys
from pathlib import Path

import transformers

from image_classifier import export_classifier

REPOSITORY = "google/vit-base-patch16-224"

if __name__ == "__main__":
    model = transformers.AutoModelForImageClassification.from_pretrained(REPOSITORY)
    export_classifier(model, Path(sys.argv[1]))
