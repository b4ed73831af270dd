"""Fourier transforms and random operators."""

from case import SCALES, SQUARE, Cases, floats, node, positive_weights, scalar, weights

PRIMES = {1: 10007, 10: 100003}


def cases() -> Cases:
    hop = scalar(160, "i64")
    for length in (512, 400, 401):
        yield node("DFT", str(length), floats(64, length, 1))
        window = positive_weights(length), scalar(length, "i64")
        yield node("STFT", str(length), floats(1, 16000, 1), hop, *window)
    yield node("RandomNormalLike", "f32", floats(*SQUARE))
    yield node("RandomUniformLike", "f32", floats(*SQUARE))
    yield node("Multinomial", "f32", floats(1, 150000))
    yield node("Multinomial", "classes-vocab", floats(1, 50000), sample_size=100)
    for label, scale in SCALES:
        audio = floats(1, 160000 * scale, 1)
        yield node("STFT", f"audio-{label}", audio, hop, weights(400), scalar(400, "i64"))
        yield node("DFT", f"prime-{label}", floats(1, PRIMES[scale], 1))
        logits = floats(1, 10000 * scale)
        yield node("Multinomial", f"classes-{label}", logits, sample_size=1000 * scale)
