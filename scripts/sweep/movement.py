"""Operators that only move, pick or repeat elements."""

import numpy as np

from case import (
    SCALES,
    SQUARE,
    Cases,
    Constant,
    bools,
    float_list,
    floats,
    generator,
    indices,
    int_list,
    joined,
    node,
    random,
    scalar,
)

TRANSPOSES = [
    (SQUARE, (1, 0)),
    ((1, 320, 320, 3), (0, 3, 1, 2)),
    ((1, 3, 320, 320), (0, 2, 3, 1)),
    ((1, 256, 16, 64), (0, 2, 1, 3)),
]


def of_type(kind: str) -> Cases:
    for shape, order in TRANSPOSES:
        label = f"{kind}-{joined(shape)}-{joined(order)}"
        yield node("Transpose", label, random(kind, *shape), perm=order)
    x = random(kind, *SQUARE)
    every_other = int_list(0, 0), int_list(400, 400), int_list(2, 3), int_list(2, 2)
    yield node("Slice", f"{kind}-step2", random(kind, 1, 3, 400, 400), *every_other)
    yield node("Concat", f"{kind}-last1", *random(kind, 4, 65536, 1), axis=1)
    yield node("Gather", f"{kind}-flat", x.ravel(), indices(x.size, below=x.size))
    yield node("Gather", f"{kind}-axis1", x, indices(512, below=512), axis=1)
    yield node("GatherElements", kind, x, indices(*SQUARE, below=512), axis=1)
    yield node("Expand", f"{kind}-col", random(kind, 512, 1), int_list(*SQUARE))
    yield node("NonZero", kind, random(kind, *SQUARE, low=0, high=2))


def rearrangements() -> Cases:
    yield node("Identity", "f32", floats(*SQUARE))
    yield node("Transpose", "6d", floats(1, 16, 2, 2, 64, 64), perm=(0, 1, 4, 2, 5, 3))
    yield node("Transpose", "10d", floats(*[3] * 11), perm=list(reversed(range(11))))
    yield node("Concat", "2000", *floats(2000, 1, 64), axis=0)
    yield node("Split", "2000", floats(2000, 64), outputs=2000, num_outputs=2000)
    yield node("Split", "last1", floats(65536, 4), outputs=4, axis=1, num_outputs=4)
    yield node("Slice", "reverse", floats(*SQUARE), *map(int_list, (-1, -9999, 1, -1)))
    yield node("Slice", "last", floats(65536, 4), *map(int_list, (0, 2, 1)))
    yield node("ReverseSequence", "f32", floats(256, 16, 64), random("i64", 16, high=256))
    for mode in ("DCR", "CRD"):
        yield node("DepthToSpace", mode, floats(1, 48, 96, 96), blocksize=4, mode=mode)
    yield node("SpaceToDepth", "f32", floats(1, 3, 400, 400), blocksize=2)
    for label, scale in SCALES:
        parts = 2000 * scale
        yield node("Concat", f"many-{label}", *floats(parts, 1, 4), axis=0)
        yield node("Split", f"many-{label}", floats(parts, 4), outputs=parts, num_outputs=parts)


def selections() -> Cases:
    x, table = floats(*SQUARE), floats(4096, 64)
    yield node("Gather", "bgr", floats(300, 300, 3), int_list(2, 1, 0), axis=2)
    yield node("Gather", "rows", Constant(floats(30000, 64)), indices(4096, below=30000))
    yield node("Gather", "scalar", floats(65536, 4), scalar(1, "i64"), axis=1)
    yield node("GatherND", "elements", x, indices(131072, 2, below=512))
    yield node("GatherND", "rows", table, indices(4096, 1, below=4096))
    yield node("GatherElements", "axis0", x, indices(*SQUARE, below=512), axis=0)
    yield node("Compress", "flat", x.ravel(), bools(x.size))
    yield node("Compress", "rows", table, bools(4096), axis=0)
    yield node("NonZero", "b", bools(*SQUARE))
    yield node("NonZero", "b-sparse", bools(2000, 2000, share=0.001))
    yield node("NonZero", "b-1d", bools(1000000, share=0.01))
    for label, scale in SCALES:
        yield node("NonZero", f"big-{label}", bools(400 * scale, 2000))


def scatters() -> Cases:
    x, table, updates = floats(*SQUARE), floats(4096, 64), floats(4096, 64)
    distinct = np.stack(np.divmod(generator.permutation(x.size)[:131072], 512), axis=1)
    yield node("ScatterND", "elements", x, distinct, floats(131072))
    yield node("ScatterND", "rows", table, generator.permutation(4096)[:, None], updates)
    rows = indices(4096, 1, below=4096)
    for reduction in ("add", "max"):
        yield node("ScatterND", f"rows-{reduction}", table, rows, updates, reduction=reduction)
        for kind in ("f32", "i64"):
            inputs = random(kind, 4096, 64), np.repeat(rows, 64, axis=1), random(kind, 4096, 64)
            yield node("ScatterElements", f"{kind}-{reduction}", *inputs, reduction=reduction)
    yield node("ScatterElements", "none", x, np.argsort(x, axis=1), floats(*SQUARE), axis=1)
    large = floats(2000, 2000), indices(2000, 2000, below=2000), floats(2000, 2000)
    yield node("ScatterElements", "img2000", *large, reduction="add")


def fills() -> Cases:
    yield node("Tile", "last", floats(65536, 1), int_list(1, 4))
    yield node("Tile", "both", floats(64, 64), int_list(8, 8))
    yield node("Expand", "last2", floats(131072, 1), int_list(131072, 2))
    yield node("Expand", "rows", floats(1, 512), int_list(*SQUARE))
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield node("Pad", mode, floats(1, 16, 128, 128), int_list(*[0, 0, 3, 3] * 2), mode=mode)
        yield node("Pad", f"{mode}-1d", floats(1, 480000), int_list(0, 200, 0, 200), mode=mode)
    yield node("Pad", "last", floats(87381, 3), int_list(0, 0, 0, 1))
    yield node("Trilu", "f32", floats(*SQUARE))
    yield node("Trilu", "b", bools(*SQUARE))
    yield node("EyeLike", "f32", floats(*SQUARE))
    yield node("ConstantOfShape", "f32", np.array(SQUARE, np.int64))
    off_and_on = float_list(0, 1)
    yield node("OneHot", "f32", random("i64", 512), scalar(512, "i64"), off_and_on)
    for label, scale in SCALES:
        classes = random("i64", 1000 * scale)
        yield node("OneHot", f"big-{label}", classes, scalar(1000, "i64"), off_and_on)


def cases() -> Cases:
    for kind in ("f32", "u8", "i64", "f16"):
        yield from of_type(kind)
    yield from rearrangements()
    yield from selections()
    yield from scatters()
    yield from fills()
