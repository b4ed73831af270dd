"""What a case of the sweep is, and the shorthand that the families write theirs in."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import onnx
import onnx.parser

Array: TypeAlias = Any

TYPES = {
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "u8": "uint8",
    "b": "bool",
}
SQUARE = (512, 512)
# The benchmark pairs the cases whose names end in these, to see how their time grows.
SCALES = (("k01", 1), ("k10", 10))

generator = np.random.default_rng(0)


@dataclass
class Constant:
    """An input of a node that is stored in the model. The others are fed in each run."""

    value: Array


@dataclass
class Case:
    name: str
    nodes: Sequence[Any]
    feeds: Mapping[str, Array]
    constants: Mapping[str, Array]
    outputs: Sequence[str]
    opset: int

    def __post_init__(self) -> None:
        self.name = re.sub(r"[^\w.-]+", "_", self.name)


Cases: TypeAlias = Iterator[Case]


def node(
    operator: str,
    label: str,
    *inputs: Array,
    outputs: int = 1,
    opset: int = 21,
    **attributes: object,
) -> Case:
    """A model of one node. Each input is an array, a Constant, or None if it is left out."""
    names = ["" if each is None else f"x{i}" for i, each in enumerate(inputs)]
    given = {name: each for name, each in zip(names, inputs, strict=True) if name}
    feeds = {name: each for name, each in given.items() if not isinstance(each, Constant)}
    constants = {name: each.value for name, each in given.items() if isinstance(each, Constant)}
    results = [f"y{i}" for i in range(outputs)]
    made = onnx.helper.make_node(operator, names, results, **attributes)
    return Case(f"{operator}-{label}", [made], feeds, constants, results, opset)


def graph(name: str, text: str, opset: int = 21, **inputs: Array) -> Case:
    """A model of several nodes in ONNX's textual syntax, whose output is `y`."""
    header = f'<ir_version: 10, opset_import: ["": {opset}]>'
    nodes = onnx.parser.parse_model(f"{header} model () => () {{ {text} }}").graph.node
    feeds = {key: each for key, each in inputs.items() if not isinstance(each, Constant)}
    constants = {key: each.value for key, each in inputs.items() if isinstance(each, Constant)}
    return Case(name, list(nodes), feeds, constants, ["y"], opset)


def bools(*shape: int, share: float = 0.5) -> Array:
    return generator.random(shape) < share


def random(kind: str, *shape: int, low: float | None = None, high: float | None = None) -> Array:
    """Uniform values of one of TYPES. By default floats span -2 to 2, and integers 1 to 99."""
    if kind == "b":
        return bools(*shape)
    is_float = kind.startswith("f")
    default_low, default_high = (-2, 2) if is_float else (1, 100)
    draw = generator.uniform if is_float else generator.integers
    values = draw(
        default_low if low is None else low, default_high if high is None else high, shape
    )
    return values.astype(TYPES[kind])


def floats(*shape: int, low: float = -2, high: float = 2) -> Array:
    return random("f32", *shape, low=low, high=high)


def indices(*shape: int, below: int) -> Array:
    return random("i64", *shape, low=0, high=below)


def weights(*shape: int) -> Constant:
    return Constant(floats(*shape, low=-0.1, high=0.1))


def positive_weights(*shape: int) -> Constant:
    return Constant(floats(*shape, low=0.5, high=1))


def int_list(*values: int) -> Constant:
    return Constant(np.array(values, np.int64))


def float_list(*values: float) -> Constant:
    return Constant(np.array(values, np.float32))


def scalar(value: float, kind: str = "f32") -> Constant:
    return Constant(np.array(value, TYPES[kind]))


def onnx_type(dtype: object) -> int:
    return int(onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def joined(sizes: Sequence[int]) -> str:
    """Such as "3x224x224"."""
    return "x".join(map(str, sizes))
