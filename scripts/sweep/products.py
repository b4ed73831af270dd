"""Matrix products of awkward shapes and types, quantization, recurrent cells and attention."""

import numpy as np

from case import (
    SCALES,
    SQUARE,
    Cases,
    Constant,
    floats,
    graph,
    joined,
    node,
    positive_weights,
    random,
    scalar,
    weights,
)

FACTORS = [
    ((1, 2048), (2048, 2048)),
    ((2048, 2048), (2048, 1)),
    ((2048, 2048), (2048,)),
    ((1, 500000), (500000, 1)),
    ((1024, 1), (1, 1024)),
    ((100000, 3), (3, 3)),
    ((20000, 3, 3), (20000, 3, 3)),
    ((20000, 4, 4), (20000, 4, 1)),
    ((4096, 1, 64), (4096, 64, 1)),
    ((3, 3), (3, 100000)),
    ((12, 1, 64), (12, 64, 2048)),
    ((12, 1, 2048), (12, 2048, 64)),
    ((4, 1024), (1024, 1024)),
    ((3, 100000), (100000, 3)),
    ((20000, 384), (384, 2)),
]
EQUATIONS: dict[str, list[tuple[int, ...]]] = {
    "bij,bjk->bik": [(8, 128, 64), (8, 64, 128)],
    "bhid,bhjd->bhij": [(1, 8, 128, 64)] * 2,
    "ij,ij->i": [SQUARE] * 2,
    "i,j->ij": [(512,)] * 2,
    "ij->ji": [SQUARE],
    "bii->b": [(64, 64, 64)],
    "ij,jk,kl->il": [(128, 128)] * 3,
    "bhwc,hkc->bhwk": [(25, 14, 14, 64), (14, 14, 64)],
    "bqc,bchw->bqhw": [(1, 100, 64), (1, 64, 64, 64)],
    "nc,nc->nc": [SQUARE] * 2,
    "ij,kl,jk->il": [(48, 48)] * 3,
}
# The time steps, the batch, the inputs and the hidden size.
RECURRENCES = [(500, 1, 64, 128), (20000, 1, 1, 4), (30, 64, 64, 64), (1, 1, 512, 512)]
SCORES = "columns = Transpose<perm = [0, 1, 3, 2]>(k) scores = MatMul(q, columns)"
ATTENTION = f"{SCORES} shares = Softmax(scores) y = MatMul(shares, v)"
MASKED_ATTENTION = f"""{SCORES}
    masked = Where(mask, scores, lowest) shares = Softmax(masked) y = MatMul(shares, v)
"""


def matrices() -> Cases:
    for kind in ("f32", "f16", "f64", "i64", "i32"):
        yield node("MatMul", kind, random(kind, 192, 192), random(kind, 192, 192))
    for a, b in FACTORS:
        yield node("MatMul", f"{joined(a)}-{joined(b)}", floats(*a), floats(*b))
    yield node("MatMul", "const-20000x384-vector", Constant(floats(20000, 384)), floats(384, 1))
    yield node("MatMul", "vector-const", floats(1, 384), Constant(floats(384, 20000)))
    for kind in ("f16", "f64"):
        layer = Constant(random(kind, 1024, 1024)), Constant(random(kind, 1024))
        yield node("Gemm", kind, random(kind, 1, 1024), *layer, transB=1)
    yield node("Gemm", "transB-1", floats(1, 2048), floats(2048, 2048), transB=1)
    yield node("Gemm", "transA", floats(512, 256), floats(512, 256), transA=1)
    for equation, shapes in EQUATIONS.items():
        terms = [floats(*shape) for shape in shapes]
        yield node("Einsum", equation.replace("->", "-to-"), *terms, equation=equation)
    for label, scale in SCALES:
        chain = floats(100 * scale, 8), floats(8, 100 * scale), floats(100 * scale, 8)
        yield node("Einsum", f"chain-{label}", *chain, equation="ij,jk,kl->il")
    yield node("Det", "3x3", floats(20000, 3, 3))
    yield node("Det", "200", floats(200, 200) / 8)


def quantization() -> Cases:
    yield node("MatMulInteger", "u8", random("u8", 64, 512), random("u8", 512, 512))
    yield node("MatMulInteger", "u8-1", random("u8", 1, 1024), random("i8", 1024, 1024))
    x, scale, zero_point = floats(*SQUARE), scalar(0.02), scalar(3, "u8")
    yield node("DynamicQuantizeLinear", "f32", x, outputs=3)
    yield node("QuantizeLinear", "f32", x, scale, zero_point)
    yield node("QuantizeLinear", "axis1", x, positive_weights(512), axis=1)
    yield node("DequantizeLinear", "u8", random("u8", *SQUARE), scale, zero_point)
    yield node("DequantizeLinear", "axis1", random("i8", *SQUARE), positive_weights(512), axis=1)
    yield node("DequantizeLinear", "i32", random("i32", *SQUARE), scale)


def recurrences() -> Cases:
    for operator, gates in (("LSTM", 4), ("GRU", 3), ("RNN", 1)):
        for steps, batch, inputs, hidden in RECURRENCES:
            label = f"t{steps}-b{batch}-i{inputs}-h{hidden}"
            cell = weights(1, gates * hidden, inputs), weights(1, gates * hidden, hidden)
            yield node(operator, label, floats(steps, batch, inputs), *cell, hidden_size=hidden)
    for label, scale in SCALES:
        audio = floats(6000 * scale, 1, 64), weights(2, 512, 64), weights(2, 512, 128)
        yield node("LSTM", f"audio-{label}", *audio, hidden_size=128, direction="bidirectional")


def attention() -> Cases:
    yield node("Attention", "512", *floats(3, 1, 4, 512, 64), opset=23)
    yield node("Attention", "decode", floats(1, 8, 1, 64), *floats(2, 1, 8, 2048, 64), opset=23)
    yield node("RotaryEmbedding", "f32", floats(1, 8, 512, 64), *floats(2, 1, 512, 32), opset=23)
    q, k, v = floats(3, 1, 4, 4096, 64)
    mask = np.tril(np.ones((4096, 4096), bool))
    yield graph("att4096-spelled", ATTENTION, q=q, k=k, v=v)
    yield graph("att4096-where", MASKED_ATTENTION, q=q, k=k, v=v, mask=mask, lowest=scalar(-1e9))
    yield graph("att4096-op", "y = Attention<is_causal = 1>(q, k, v)", opset=23, q=q, k=k, v=v)


def cases() -> Cases:
    yield from matrices()
    yield from quantization()
    yield from recurrences()
    yield from attention()
