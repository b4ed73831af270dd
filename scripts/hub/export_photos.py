"""Saves photographs as files, with what each classifier says of them after its own processor."""

import sys
from pathlib import Path

import skimage.data
import torch
import transformers
from PIL import ExifTags, Image
from transformers.image_utils import load_image

from exporters import write_task
from photographs import CAT, COFFEE

REPOSITORIES = {"resnet": "microsoft/resnet-50", "vit": "google/vit-base-patch16-224"}


def save_photographs(folder: Path) -> list[Path]:
    Image.fromarray(CAT).save(folder / "cat.png")
    Image.fromarray(COFFEE).save(folder / "coffee.jpg")
    Image.fromarray(skimage.data.astronaut()).save(folder / "astronaut.webp")
    Image.fromarray(skimage.data.rocket()).save(folder / "rocket.jpg")
    Image.fromarray(skimage.data.camera()).save(folder / "gray_camera.png")
    # As a phone saves it: 12 megapixels, on its side.
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    large = Image.fromarray(CAT).resize((3024, 4032)).transpose(Image.Transpose.ROTATE_90)
    large.save(folder / "phone.jpg", exif=turned)
    return sorted(folder.iterdir())


def answers_of(repository: str, files: list[Path]) -> dict[str, object]:
    processor = transformers.AutoImageProcessor.from_pretrained(repository)
    model = transformers.AutoModelForImageClassification.from_pretrained(repository)
    inputs = processor([load_image(str(file)) for file in files], return_tensors="pt")
    with torch.no_grad():
        scores, classes = model(**inputs).logits.softmax(-1).max(-1)
    return {
        file.name: {"label": model.config.id2label[index], "score": score}
        for file, index, score in zip(files, classes.tolist(), scores.tolist(), strict=True)
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    files = save_photographs(folder)
    write_task(folder, **{name: answers_of(each, files) for name, each in REPOSITORIES.items()})
