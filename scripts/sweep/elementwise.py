"""Elementwise operators and casts, on every type and with awkward broadcasts."""

import numpy as np

from case import (
    SCALES,
    SQUARE,
    TYPES,
    Cases,
    Constant,
    bools,
    floats,
    joined,
    node,
    onnx_type,
    random,
    scalar,
)

FLOAT32_UNARY = """Abs Neg Sqrt Exp Log Erf Sigmoid Tanh Sin Cos Tan Atan Asin Sinh Floor Round
Reciprocal Softplus Softsign Mish Elu Celu Gelu HardSwish Sign IsNaN IsInf Relu LeakyRelu
ThresholdedRelu Shrink"""
FLOAT_UNARY = "Abs Neg Sqrt Exp Sigmoid Tanh Relu Floor Sin Log"
CASTS = """f32-f16 f16-f32 f32-i64 i64-f32 f32-i32 i32-f32 u8-f32 f32-u8 b-f32 f32-b i64-i32 i32-i64
f64-f32 f32-f64 b-i64 i64-b i16-f32 i64-f16"""
BROADCASTS = [
    ((87381, 3), (3,)),
    ((87381, 3), (87381, 1)),
    ((131072, 2), (131072, 1)),
    ((300, 1, 4), (1, 300, 4)),
    ((300, 1, 2), (1, 300, 2)),
    ((1, 4096, 7, 7), (1, 4096, 1, 1)),
]


def unary() -> Cases:
    for kind, operators in (("f32", FLOAT32_UNARY), ("f16", FLOAT_UNARY), ("f64", FLOAT_UNARY)):
        for operator in operators.split():
            yield node(operator, kind, random(kind, *SQUARE, low=0.01, high=0.99))
    for kind in ("i64", "i32"):
        for operator in ("Abs", "Neg", "Sign", "BitwiseNot"):
            yield node(operator, kind, random(kind, *SQUARE))
    for pair in CASTS.split():
        source, target = pair.split("-")
        yield node("Cast", pair, random(source, *SQUARE, low=0), to=onnx_type(TYPES[target]))


def logic() -> Cases:
    yield node("Not", "b", bools(*SQUARE))
    for operator in ("And", "Or", "Xor", "Equal"):
        yield node(operator, "b", bools(*SQUARE), bools(*SQUARE))
    yield node("And", "b-outer", bools(512, 1), bools(1, 512))
    yield node("And", "img2000", bools(2000, 2000), bools(2000, 2000))
    yield node("BitwiseAnd", "u8", random("u8", *SQUARE), random("u8", *SQUARE))
    yield node("BitwiseXor", "i32", random("i32", *SQUARE), random("i32", *SQUARE))
    yield node("Where", "f32-mask", bools(1, 1, 256, 256), floats(1, 8, 256, 256), scalar(-1e9))


def arithmetic(kind: str) -> Cases:
    x = random(kind, *SQUARE)
    a, b = random(kind, *SQUARE, low=1), random(kind, *SQUARE, low=1)
    for operator in ("Add", "Mul", "Div", "Max", "Equal", "Less"):
        yield node(operator, kind, a, b)
    yield node("Mod", kind, a, b, fmod=int(kind.startswith("f")))
    yield node("Pow", f"{kind}-2", a, scalar(2, kind))
    yield node("Mul", f"{kind}-scalar", x, scalar(3, kind))
    yield node("LessOrEqual", f"{kind}-outer", random(kind, 512, 1), random(kind, 1, 512))
    yield node("Where", kind, bools(*SQUARE), x, random(kind, *SQUARE))
    yield node("Clip", kind, x, scalar(0, kind), scalar(1, kind))
    limit = scalar(2000 if kind == "f16" else 262144, kind)
    yield node("Range", kind, np.array(0, TYPES[kind]), limit, scalar(1, kind))


def cases() -> Cases:
    yield from unary()
    yield from logic()
    for kind in ("f32", "f16", "f64", "i64", "i32"):
        yield from arithmetic(kind)
    for kind in ("u8", "i8"):
        yield node("Add", kind, random(kind, *SQUARE), random(kind, *SQUARE))
        yield node("Clip", kind, random(kind, *SQUARE), scalar(3, kind), scalar(50, kind))
    for exponent in (3, 0.5, 1.5, -1):
        yield node("Pow", f"f32-{exponent}", floats(*SQUARE, low=0.1), scalar(exponent))
    yield node("Pow", "f32-tensor", floats(*SQUARE, low=0.1), floats(*SQUARE))
    yield node("Pow", "f32-base", scalar(10000), floats(*SQUARE))
    for a, b in BROADCASTS:
        yield node("Sub", f"f32-{joined(a)}-{joined(b)}", floats(*a), floats(*b))
    yield node("PRelu", "f32", floats(1, 64, 64, 64), Constant(floats(64, 1, 1)))
    yield node("Sum", "f32-8", *floats(8, *SQUARE))
    for label, scale in SCALES:
        yield node("Sum", f"many-{label}", *floats(2000 * scale, 1, 4))
