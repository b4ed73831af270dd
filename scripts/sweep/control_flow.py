"""Loops, sequences and graphs of very many nodes, each at one and at ten times a size."""

import numpy as np

from case import SCALES, Array, Case, Cases, Constant, bools, floats, graph, int_list, scalar

BRANCH = """next = If(choice)<
    then_branch = yes () => (float[64] squashed) { squashed = Tanh(state) },
    else_branch = no () => (float[64] negated) { negated = Neg(state) }>
"""
MAP = """
    parts = SplitToSequence(x)
    mapped = SequenceMap(parts)<
        body = each (float[1, 64] part) => (float[1, 64] active) { active = Relu(part) }>
    y = ConcatFromSequence<axis = 0>(mapped)
"""
SCAN = """
    last, y = Scan<num_scan_inputs = 1, body = step
        (float[64] state, float[64] row) => (float[64] next, float[64] out) {
            next = Add(state, row) out = Identity(next)
        }>(start, x)
"""


def loop(
    body: str, takes: str = "float[64] state", gives: str = "float[64] next", starts: str = "start"
) -> str:
    """A Loop that runs `count` times. Its body sees the iteration as `i`."""
    return f"""Loop(count, always, {starts})<body = step
        (int64 i, bool running, {takes}) => (bool still, {gives}) {{
            still = Identity(running) {body}
        }}>"""


def repeated(name: str, count: int, text: str, **inputs: Array) -> Case:
    return graph(name, text, count=np.array(count, np.int64), always=np.array(True), **inputs)


def loops(label: str, scale: int) -> Cases:
    start, row = floats(64), floats(1, 64)
    short, long = floats(1000 * scale, 64), floats(2000 * scale, 64)

    text = loop("next = Tanh(state) out = Identity(next)", gives="float[64] next, float[64] out")
    yield repeated(f"loop-scan-{label}", 10000 * scale, f"last, y = {text}", start=start)

    body = "at = Reshape(i, shape) next = ScatterND(state, at, row)"
    text = "y = " + loop(body, "float[n, 64] state", "float[n, 64] next")
    constants = {"shape": int_list(1, 1), "row": Constant(row)}
    yield repeated(f"loop-scatter-{label}", len(short), text, start=short, **constants)

    text = "y = " + loop("row = Gather(x, i) next = Add(state, row)")
    yield repeated(f"loop-gather-{label}", len(long), text, x=long, start=start)

    text = "y, last = " + loop(
        "row = Gather(table, i) next = Add(state, row) same = Identity(table)",
        takes="float[64] state, float[n, 64] table",
        gives="float[64] next, float[n, 64] same",
        starts="start, x",
    )
    yield repeated(f"loop-carry-{label}", len(short), text, x=short, start=start)

    text = "last, y = " + loop(
        """first = Reshape(i, one) end = Add(first, one) row = Slice(x, first, end)
        next = Add(state, row) out = Identity(next)""",
        takes="float[1, 64] state",
        gives="float[1, 64] next, float[1, 64] out",
    )
    yield repeated(f"loop-slice-{label}", len(long), text, x=long, start=row, one=int_list(1))

    text = "y = " + loop(f"choice = Gather(x, i) {BRANCH}")
    yield repeated(f"loop-if-{label}", 5000 * scale, text, x=bools(5000 * scale), start=start)

    body = "next = Concat<axis = 0>(state, start)"
    text = "y = " + loop(body, "float[n, 4] state", "float[m, 4] next")
    yield repeated(f"loop-concat-{label}", 500 * scale, text, start=floats(1, 4))

    yield graph(f"scan-{label}", SCAN, x=floats(5000 * scale, 64), start=start)


def sequences(label: str, scale: int) -> Cases:
    count = 500 * scale
    x = floats(count, 64)

    text = loop("next = SequenceInsert(state, row)", "seq(float[64]) state", "seq(float[64]) next")
    text = f"start = SequenceEmpty() parts = {text} y = ConcatFromSequence<axis = 0>(parts)"
    yield repeated(f"seq-append-{label}", count, text, row=floats(64))

    text = loop("row = SequenceAt(parts, i) next = Add(state, row)")
    text = f"parts = SplitToSequence<keepdims = 0>(x) y = {text}"
    yield repeated(f"seq-at-{label}", count, text, x=x, start=floats(64))

    yield graph(f"seq-map-{label}", MAP, x=x)
    text = "parts = SplitToSequence(x) y = ConcatFromSequence<axis = 0>(parts)"
    yield graph(f"seq-split-{label}", text, x=floats(5000 * scale, 64))


def chain(links: list[str]) -> str:
    """Link i makes a{i + 1} from a{i}."""
    return f"a0 = Neg(x) {' '.join(links)} y = Neg(a{len(links)})"


def branch_on_sum(i: int) -> str:
    return f"""sum{i} = ReduceSum<keepdims = 0>(a{i}) positive{i} = Greater(sum{i}, zero)
        a{i + 1} = If(positive{i})<
            then_branch = yes () => (float[4] sine{i}) {{ sine{i} = Sin(a{i}) }},
            else_branch = no () => (float[4] cosine{i}) {{ cosine{i} = Cos(a{i}) }}>"""


def many_nodes(label: str, scale: int) -> Cases:
    names = [f"a{i}" for i in range(300 * scale)]
    searches = " ".join(f"{name} = NonZero(x)" for name in names)
    text = f"{searches} y = Concat<axis = 1>({', '.join(names)})"
    yield graph(f"many-nonzero-{label}", text, x=bools(16))

    count = 200 * scale
    text = chain([branch_on_sum(i) for i in range(count)])
    yield graph(f"many-if-{label}", text, x=floats(4), zero=scalar(0))

    text = chain([f"a{i + 1} = ScatterND(a{i}, at, row)" for i in range(count)])
    x, at = floats(count, 64), np.array([[1]], np.int64)
    yield graph(f"unrolled-scatter-{label}", text, x=x, at=at, row=floats(1, 64))


def cases() -> Cases:
    for label, scale in SCALES:
        yield from loops(label, scale)
        yield from sequences(label, scale)
        yield from many_nodes(label, scale)
