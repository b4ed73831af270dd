"""Resizing, sampling, pooling and the operators on boxes."""

import numpy as np

from case import SCALES, Array, Case, Cases, float_list, floats, int_list, joined, node, random

# The boxes, the classes, the most that are kept, the least score, and the longest side.
SUPPRESSIONS = [
    (8400, 80, 100, 0.99, 100),
    (8400, 80, 100, 0, 100),
    (8400, 1, 8400, 0, 100),
    (20000, 1, 20000, 0, 10),
    (100000, 1, 100, 0, 100),
]
# The image, the window, the stride and the padding.
POOLINGS = [
    ((1, 64, 112, 112), [3, 3], 2, 1),
    ((1, 64, 112, 112), [2, 2], 2, 0),
    ((1, 1, 480, 640), [9, 9], 1, 4),
    ((1, 1, 480, 640), [3, 3], 1, 1),
    ((1, 3, 480, 640), [2, 2], 2, 0),
    ((1, 256, 20, 20), [13, 13], 1, 6),
    ((1, 1, 160000), [400], 160, 0),
    ((1, 64, 8000), [2], 2, 0),
    ((1, 8, 32, 32, 32), [2, 2, 2], 2, 0),
    ((1, 512, 14, 14), [14, 14], 1, 0),
]


def resize_by(label: str, x: Array, scales: tuple[int, ...], mode: str) -> Case:
    return node("Resize", label, x, None, float_list(*scales), mode=mode)


def resize_to(label: str, x: Array, sizes: tuple[int, ...], mode: str, **others: int) -> Case:
    return node("Resize", label, x, None, None, int_list(*sizes), mode=mode, **others)


def resizes() -> Cases:
    planes, pixels = (1, 3, 224, 224), (1, 224, 224, 3)
    photo = floats(1, 3, 1000, 1000)
    for mode in ("nearest", "linear", "cubic"):
        yield resize_by(f"{mode}-up2", floats(1, 32, 64, 64), (1, 1, 2, 2), mode)
        yield resize_to(f"{mode}-down", photo, planes, mode)
        yield resize_to(f"{mode}-odd", floats(1, 3, 200, 200), (1, 3, 333, 477), mode)
    for mode in ("nearest", "linear"):
        yield resize_to(f"{mode}-u8-nhwc", random("u8", 1, 720, 1280, 3), pixels, mode)
        yield resize_by(f"{mode}-u8-up", random("u8", 1, 3, 200, 200), (1, 1, 2, 2), mode)
        yield resize_by(f"{mode}-nhwc", floats(1, 200, 200, 3), (1, 2, 2, 1), mode)
        yield resize_by(f"{mode}-3d", floats(1, 4, 24, 24, 24), (1, 1, 2, 2, 2), mode)
    for mode in ("linear", "cubic"):
        yield resize_to(f"{mode}-antialias", photo, planes, mode, antialias=1)
    yield resize_by("nearest-1d", floats(1, 64, 1000), (1, 1, 8), "nearest")
    yield resize_by("nearest-i32", random("i32", 1, 1, 256, 256), (1, 1, 2, 2), "nearest")
    yield resize_to("img2000-u8", random("u8", 1, 2000, 2000, 3), pixels, "linear")
    yield resize_to("img2000", floats(1, 3, 2000, 2000), planes, "linear")
    yield resize_to("img2000-cubic", floats(1, 3, 2000, 2000), planes, "cubic")
    for label, scale in SCALES:
        length = 2000 * scale
        yield resize_to(f"down-{label}", floats(1, 3, 200 * scale, 2000), (1, 3, 64, 64), "linear")
        yield resize_to(f"thin-{label}", floats(1, 1, 2, length), (1, 1, length, 2), "linear")


def grid(side: int) -> Array:
    return floats(1, side, side, 2, low=-1, high=1)


def samplings() -> Cases:
    for mode in ("nearest", "linear", "cubic"):
        yield node("GridSample", mode, floats(1, 16, 96, 96), grid(96), mode=mode)
    yield node("GridSample", "c1", floats(1, 1, 400, 400), grid(400))
    yield node("GridSample", "img2000", floats(1, 3, 2000, 2000), grid(2000), mode="cubic")
    yield node("AffineGrid", "f32", floats(1, 2, 3), int_list(1, 3, 400, 400))
    windows = floats(1, 16 * 9, 64 * 64)
    yield node("Col2Im", "f32", windows, int_list(64, 64), int_list(3, 3), pads=[1] * 4)
    patches = floats(1, 3 * 64, 250 * 250)
    yield node("Col2Im", "img2000", patches, int_list(2000, 2000), int_list(8, 8), strides=[8, 8])


def boxes(count: int, longest_side: int) -> Array:
    corners = floats(1, count, 2, low=0, high=640)
    return np.concatenate([corners, corners + floats(1, count, 2, low=2, high=longest_side)], 2)


def regions() -> Cases:
    for count, classes, most, least_score, side in SUPPRESSIONS:
        label = f"{count}-c{classes}-max{most}-t{least_score}"
        scores = floats(1, classes, count, low=0, high=1)
        limits = int_list(most), float_list(0.5), float_list(least_score)
        yield node("NonMaxSuppression", label, boxes(count, side), scores, *limits)
    inputs = floats(1, 64, 50, 50), boxes(100, 100)[0] / 16, np.zeros(100, np.int64)
    yield node("RoiAlign", "f32", *inputs, output_height=7, output_width=7, sampling_ratio=2)


def halving(operator: str, label: str, x: Array, outputs: int = 1) -> Case:
    return node(operator, label, x, outputs=outputs, kernel_shape=[2, 2], strides=[2, 2])


def poolings() -> Cases:
    for operator in ("MaxPool", "AveragePool"):
        for shape, window, stride, padding in POOLINGS:
            label = f"{joined(shape)}-k{joined(window)}-s{stride}"
            strides, pads = [stride] * len(window), [padding] * 2 * len(window)
            x = floats(*shape)
            yield node(operator, label, x, kernel_shape=window, strides=strides, pads=pads)
    for operator in ("GlobalAveragePool", "GlobalMaxPool"):
        for sizes in ((2048, 7, 7), (3, 512, 512)):
            yield node(operator, joined(sizes), floats(1, *sizes))
    yield halving("LpPool", "f32", floats(1, 32, 64, 64))
    yield halving("MaxPool", "u8", random("u8", 1, 32, 112, 112))
    yield halving("MaxPool", "indices", floats(1, 32, 112, 112), outputs=2)
    yield halving("MaxPool", "img2000-indices", floats(1, 3, 2000, 2000), outputs=2)
    yield node("MaxPool", "img2000-c1", floats(1, 1, 2000, 2000), kernel_shape=[3, 3])
    plain = np.full((1, 1, 2000, 2000), 0.1, np.float32)
    yield node("AveragePool", "img2000", plain, kernel_shape=[2000, 2000])
    for label, scale in SCALES:
        x, reach = floats(1, 1, 20000 * scale), 100 * scale
        yield node("MaxPool", f"wide-{label}", x, kernel_shape=[2 * reach + 1], pads=[reach] * 2)


def cases() -> Cases:
    yield from resizes()
    yield from samplings()
    yield from regions()
    yield from poolings()
