"""Exports ResNet-18 with its trained weights into the given folder, and quantizes it statically."""

import sys
from pathlib import Path

import transformers

from exporters import export_with_torchscript, write_task
from image_classifier import Classifier
from photographs import CAT, COFFEE
from quantization import write_qdq

REPOSITORY = "timm/resnet18.a1_in1k"


def main(folder: Path) -> None:
    model = transformers.AutoModelForImageClassification.from_pretrained(REPOSITORY)
    processor = transformers.AutoImageProcessor.from_pretrained(REPOSITORY)
    both = processor([CAT, COFFEE], return_tensors="pt").pixel_values
    source = folder / "float.onnx"
    inputs = {"pixel_values": (both, {0: "batch"})}
    export_with_torchscript(Classifier(model), inputs, ["logits"], source)
    # Mirrored, so that the test's own pixels are not among those calibrated on.
    write_qdq(source, folder / "qdq.onnx", [both.flip(3), both.flip(2)])
    write_task(folder, labels=model.config.id2label, catAndCoffee=both)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
