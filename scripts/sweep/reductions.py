"""Reductions, normalizations, running sums, and the operators that sort."""

import numpy as np

from case import (
    SCALES,
    SQUARE,
    Cases,
    Constant,
    floats,
    int_list,
    joined,
    node,
    positive_weights,
    random,
    scalar,
    weights,
)

SHAPES_AND_AXES = [
    ((87381, 3), [1]),
    ((87381, 3), [0]),
    ((1, 3, 300, 300), [1]),
    ((1, 80, 8400), [1]),
    ((16, 64, 16, 16), [0, 2, 3]),
    ((1, 2048, 7, 7), [2, 3]),
    ((262144,), [0]),
    ((4096, 8, 8), [1]),
]
# The shape, k and the axis.
TOP_K = [
    ((1, 150000), 1, 1),
    ((1, 150000), 50, 1),
    ((1, 150000), 5000, 1),
    ((1, 50000), 50000, 1),
    ((32768, 8), 2, 1),
    ((512, 512), 5, 0),
    ((1024, 1024), 20, 1),
    ((1, 672000), 300, 1),
]


def by_type() -> Cases:
    for kind in ("f32", "f16", "f64", "i64", "i32"):
        x = random(kind, *SQUARE)
        for axis in (0, 1):
            label = f"{kind}-axis{axis}"
            yield node("ReduceSum", label, x, int_list(axis))
            yield node("ReduceMax", label, x, int_list(axis))
            yield node("ArgMax", label, x, axis=axis)
            yield node("CumSum", label, x, scalar(axis, "i64"))
        yield node("TopK", kind, random(kind, 64, 4096), int_list(10), outputs=2)
    for kind in ("u8", "i8"):
        yield node("ReduceMax", kind, random(kind, *SQUARE), int_list(1))
    for kind in ("f16", "f64"):
        x = random(kind, *SQUARE)
        yield node("Softmax", kind, x)
        yield node("ReduceMean", kind, x, int_list(1))
        yield node("LayerNormalization", kind, x, *map(Constant, random(kind, 2, 512)))


def by_shape() -> Cases:
    for shape, axes in SHAPES_AND_AXES:
        x = floats(*shape)
        for operator in ("ReduceMean", "ReduceMax", "ReduceL2"):
            yield node(operator, f"f32-{joined(shape)}-axes{joined(axes)}", x, int_list(*axes))
        if len(axes) == 1:
            for operator in ("ArgMax", "Softmax"):
                yield node(operator, f"f32-{joined(shape)}-axis{axes[0]}", x, axis=axes[0])
    for operator in ("ReduceProd", "ReduceLogSumExp", "ReduceL1", "ReduceSumSquare", "ReduceMin"):
        yield node(operator, "f32", floats(*SQUARE, low=0.9, high=1.1), int_list(1))
    yield node("ReduceMax", "img2000-u8", random("u8", 3, 2000, 2000), int_list(0))
    yield node("LogSoftmax", "f32-131072x2", floats(131072, 2))
    yield node("Hardmax", "f32", floats(*SQUARE))
    yield node("CumSum", "1d", floats(262144), scalar(0, "i64"))
    yield node("CumSum", "last3", floats(87381, 3), scalar(1, "i64"))


def normalizations() -> Cases:
    for shape in ((65536, 4), SQUARE, (1, 262144)):
        scale_and_bias = map(Constant, floats(2, shape[1]))
        yield node("LayerNormalization", joined(shape), floats(*shape), *scale_and_bias)
    image, scale, bias = floats(1, 32, 128, 128), weights(32), weights(32)
    yield node("InstanceNormalization", "f32", image, scale, bias)
    yield node("BatchNormalization", "f32", image, scale, bias, weights(32), positive_weights(32))
    deep = floats(1, 128, 64, 64)
    yield node("GroupNormalization", "f32", deep, weights(128), weights(128), num_groups=32)
    yield node("LRN", "f32", floats(1, 64, 55, 55), size=5)
    yield node("LpNormalization", "f32", floats(*SQUARE))
    yield node("MeanVarianceNormalization", "f32", floats(4, 16, 64, 64))
    yield node("RMSNormalization", "f32", floats(*SQUARE), weights(512), opset=23)


def sorting() -> Cases:
    for shape, k, axis in TOP_K:
        label = f"{joined(shape)}-k{k}-axis{axis}"
        yield node("TopK", label, floats(*shape), int_list(k), outputs=2, axis=axis)
    yield node("TopK", "ascending", np.sort(floats(1, 150000)), int_list(50), outputs=2)
    yield node("TopK", "equal", np.zeros((1, 150000), np.float32), int_list(50), outputs=2)
    yield node("Unique", "i64", random("i64", 100000, high=1000), outputs=4)
    yield node("Unique", "f32", floats(50000), outputs=4)
    for label, scale in SCALES:
        most = int_list(20000 * scale)
        yield node("TopK", f"big-{label}", floats(1, 200000 * scale), most, outputs=2)
        yield node("Unique", f"big-{label}", floats(50000 * scale), outputs=4)
        yield node("Unique", f"rows-{label}", random("i64", 20000 * scale, 3), outputs=4, axis=0)


def cases() -> Cases:
    yield from by_type()
    yield from by_shape()
    yield from normalizations()
    yield from sorting()
