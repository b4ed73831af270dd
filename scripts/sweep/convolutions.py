"""Convolutions with few channels, small groups, long axes or wide dilations."""

from case import SCALES, Cases, Constant, floats, graph, joined, node, random, weights

# The image, the filters, the stride, the groups and the dilation.
CONVOLUTIONS = [
    ((1, 1, 480, 640), (1, 1, 3, 3), 1, 1, 1),
    ((1, 3, 256, 256), (3, 1, 11, 11), 1, 3, 1),
    ((1, 1, 480, 640), (1, 1, 1, 21), 1, 1, 1),
    ((1, 64, 128, 128), (3, 64, 3, 3), 1, 1, 1),
    ((1, 64, 128, 128), (1, 64, 1, 1), 1, 1, 1),
    ((1, 3, 400, 400), (3, 3, 1, 1), 1, 1, 1),
    ((1, 32, 128, 128), (1, 32, 7, 7), 1, 1, 1),
    ((1, 2, 128, 128), (1, 2, 7, 7), 1, 1, 1),
    ((1, 128, 56, 56), (128, 4, 3, 3), 1, 32, 1),
    ((1, 64, 56, 56), (64, 2, 3, 3), 1, 32, 1),
    ((1, 32, 56, 56), (64, 1, 3, 3), 1, 32, 1),
    ((1, 64, 56, 56), (32, 2, 3, 3), 1, 32, 1),
    ((1, 128, 33, 33), (128, 128, 3, 3), 1, 1, 18),
    ((1, 64, 112, 112), (64, 1, 3, 3), 1, 64, 1),
    ((1, 64, 28, 28), (64, 1, 31, 31), 1, 64, 1),
    ((1, 3, 224, 224), (192, 3, 16, 16), 16, 1, 1),
    ((1, 512, 1, 1), (512, 512, 3, 3), 1, 1, 1),
    ((1, 512, 2, 2), (512, 512, 3, 3), 1, 1, 1),
    ((1, 1024, 1, 1), (1024, 1024, 1, 1), 1, 1, 1),
    ((1, 1, 160000), (1, 1, 101), 1, 1, 1),
    ((1, 1, 160000), (64, 1, 10), 5, 1, 1),
    ((1, 1, 48000), (258, 1, 256), 128, 1, 1),
    ((1, 32, 48000), (1, 32, 7), 1, 1, 1),
    ((1, 32, 16000), (32, 32, 3), 1, 1, 512),
    ((1, 256, 1000), (256, 1, 31), 1, 256, 1),
    ((1, 8, 16, 32, 32), (8, 8, 3, 3, 3), 1, 1, 1),
    ((1, 16, 16, 32, 32), (16, 1, 3, 3, 3), 1, 16, 1),
    ((256, 1, 28, 28), (4, 1, 3, 3), 1, 1, 1),
]
# The image, the filters, the stride and the groups.
TRANSPOSED = [
    ((1, 64, 32, 32), (64, 32, 4, 4), 2, 1),
    ((1, 32, 128, 128), (32, 1, 2, 2), 2, 1),
    ((1, 64, 64, 64), (64, 1, 4, 4), 2, 64),
    ((1, 128, 200), (128, 64, 16), 8, 1),
    ((1, 514, 200), (514, 1, 512), 128, 1),
    ((1, 21, 16, 16), (21, 21, 16, 16), 8, 1),
    ((1, 128, 4000), (128, 1, 12), 2, 128),
    ((1, 1, 16000), (1, 1, 64), 3, 1),
]
THREE_LAYERS = """
    first = Conv<pads = [1, 1, 1, 1]>(x, w1)
    active = Relu(first)
    second = Conv<pads = [1, 1, 1, 1]>(active, w2)
    y = Conv<pads = [1, 1, 1, 1]>(second, w3)
"""


def by_shape() -> Cases:
    for shape, filters, stride, groups, dilation in CONVOLUTIONS:
        window = filters[2:]
        yield node(
            "Conv",
            f"{joined(shape)}-w{joined(filters)}-s{stride}-g{groups}-d{dilation}",
            floats(*shape),
            weights(*filters),
            strides=[stride] * len(window),
            group=groups,
            dilations=[dilation] * len(window),
            pads=[0 if stride > 1 else size // 2 * dilation for size in window] * 2,
        )
    for shape, filters, stride, groups in TRANSPOSED:
        label = f"{joined(shape)}-w{joined(filters)}-s{stride}-g{groups}"
        inputs, strides = (floats(*shape), weights(*filters)), [stride] * (len(shape) - 2)
        yield node("ConvTranspose", label, *inputs, strides=strides, group=groups)


def other_kinds() -> Cases:
    halves = random("f16", 1, 32, 56, 56), Constant(random("f16", 32, 32, 3, 3))
    yield node("Conv", "f16", *halves, pads=[1] * 4)
    image = random("u8", 1, 32, 56, 56)
    yield node("ConvInteger", "u8", image, Constant(random("u8", 32, 32, 3, 3)))
    yield node("ConvInteger", "dw", image, Constant(random("u8", 32, 1, 3, 3)), group=32)
    fed = floats(1, 256, 8, 8), floats(256, 256, 3, 3)
    yield node("Conv", "runtime-weights", *fed, pads=[1] * 4)
    yield node("Conv", "correlation", floats(1, 256, 31, 31), floats(256, 1, 7, 7), group=256)
    deformed = floats(1, 16, 32, 32), weights(16, 16, 3, 3), floats(1, 18, 32, 32)
    yield node("DeformConv", "f32", *deformed, pads=[1] * 4)


def mostly_padding() -> Cases:
    for label, channels, side, dilation in (
        ("dilated", 32, 16, 1000),
        ("dilated-aspp36", 256, 33, 36),
    ):
        inputs = floats(1, channels, side, side), weights(channels, channels, 3, 3)
        yield node("Conv", label, *inputs, dilations=[dilation] * 2, pads=[dilation] * 4)
    causal = floats(1, 64, 256), weights(64, 64, 3)
    yield node("Conv", "dilated-tcn", *causal, dilations=[2048], pads=[4096, 0])


def large() -> Cases:
    w1, w2, w3 = weights(16, 3, 3, 3), weights(16, 16, 3, 3), weights(3, 16, 3, 3)
    yield graph("img2000-conv", THREE_LAYERS, x=floats(1, 3, 2000, 2000), w1=w1, w2=w2, w3=w3)
    yield node("Conv", "img2000-c1", floats(1, 1, 2000, 2000), weights(1, 1, 5, 5))
    for label, scale in SCALES:
        audio = floats(1, 16, 96000 * scale), weights(16, 16, 7)
        yield node("Conv", f"audio-{label}", *audio, pads=[3, 3])
        features = floats(1, 32, 12000 * scale), weights(32, 16, 16)
        yield node("ConvTranspose", f"audio-{label}", *features, strides=[8])
        spectra = floats(1, 514, 600 * scale), weights(514, 1, 512)
        yield node("ConvTranspose", f"istft-{label}", *spectra, strides=[128])


def cases() -> Cases:
    yield from by_shape()
    yield from other_kinds()
    yield from mostly_padding()
    yield from large()
