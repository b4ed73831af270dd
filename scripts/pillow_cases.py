"""Writes into the given folder what Pillow makes of some pictures, for tests/image."""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps

FILTERS = {
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "nearest": Image.Resampling.NEAREST,
}
# Each is a width and a height.
SIZES = [(24, 24), (97, 61), (160, 130), (13, 150), (200, 7), (49, 35), (77, 21), (1, 1)]


def pixels_of(picture: Image.Image) -> dict[str, object]:
    return {"width": picture.width, "height": picture.height, "data": list(picture.tobytes())}


def resizes_of(picture: Image.Image) -> list[dict[str, object]]:
    return [
        {"options": {"size": size[::-1], "resample": name}, **pixels_of(picture.resize(size, how))}
        for name, how in FILTERS.items()
        for size in SIZES
    ]


def odd_profile() -> bytes:
    """sRGB with red and blue exchanged, so that a decoder that applies it shows."""
    profile: bytes = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"swap").replace(b"bXYZ", b"rXYZ").replace(b"swap", b"bXYZ")


def write_files(picture: Image.Image, folder: Path) -> dict[str, object]:
    """Returns the pixels of each file, upright and in RGB."""
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    picture.save(folder / "plain.png")
    picture.save(folder / "profile.png", icc_profile=odd_profile())
    picture.save(folder / "turned.jpg", exif=turned, subsampling=0)
    picture.crop((0, 0, 4, 3)).resize(picture.size).save(folder / "smooth.png")
    picture.convert("L").save(folder / "gray.png")
    picture.convert("P").save(folder / "palette.gif")
    return {
        path.name: pixels_of(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))
        for path in sorted(folder.iterdir())
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    noise = Image.fromarray(np.random.default_rng(1).integers(0, 256, (61, 97, 3), np.uint8))
    cases = {
        "noise": pixels_of(noise),
        "gray": pixels_of(noise.convert("L")),
        "resizes": resizes_of(noise),
        "files": write_files(noise, folder),
    }
    (folder / "cases.json").write_text(json.dumps(cases))
