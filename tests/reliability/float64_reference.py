"""Evaluates a float32 model in float64, and measures how far rounding to float32 can move it.

It takes the model's file and a JSON file of its feeds, each as `{ shape, data }`. For each output
it prints `{ shape, data, roundingError }`, as JSON.
"""

import json
import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from onnx.reference.ops import op_max_pool

Array = Any

# The largest relative error of rounding to float32.
UNIT_ROUNDOFF = 2.0**-24
TRIALS = 4

erf = np.vectorize(math.erf)


class Erf(OpRun):
    """ONNX's own rounds to float32."""

    def _run(self, x: Array) -> tuple[Array]:
        return (erf(x),)


class Gelu(OpRun):
    """ONNX's own has constants in float32."""

    def _run(self, x: Array, approximate: str) -> tuple[Array]:
        if approximate != "none":
            raise ValueError(f"Gelu's approximation {approximate} has no float64 form here")
        return (0.5 * x * (1 + erf(x / math.sqrt(2))),)


class MaxPool(op_max_pool.MaxPool):
    """ONNX's own has a second method for strides of 1, which misreads uneven pads."""

    def _run(self, x: Array, **attributes: Any) -> Any:
        return self._max_pool(x, **attributes)


def widened(array: Array) -> Array:
    return array.astype(np.float64) if array.dtype == np.float32 else array


def evaluate(
    model: onnx.ModelProto, feeds: dict[str, Array], perturb: Callable[[Array], Array]
) -> dict[str, Array]:
    """Returns every value. The feeds and each node's result pass through `perturb`."""
    opsets = {each.domain: each.version for each in model.opset_import}
    values = {name: perturb(feed) for name, feed in feeds.items()}
    for constant in model.graph.initializer:
        values[constant.name] = widened(onnx.numpy_helper.to_array(constant))
    for node in model.graph.node:
        evaluator = ReferenceEvaluator(node, opsets=opsets, new_ops=[Erf, Gelu, MaxPool])
        [result] = evaluator.run(None, {name: values[name] for name in node.input if name})
        if result.dtype != np.float64:
            raise TypeError(f"{node.op_type} gave {result.dtype}, not float64")
        values[node.output[0]] = perturb(result)
    return values


def main() -> None:
    model = onnx.load(sys.argv[1])
    feeds = {
        name: np.reshape(np.array(feed["data"], np.float64), feed["shape"])
        for name, feed in json.loads(Path(sys.argv[2]).read_text()).items()
    }
    random = np.random.default_rng(0)

    def round_at_random(array: Array) -> Array:
        return array * (1 + random.uniform(-UNIT_ROUNDOFF, UNIT_ROUNDOFF, array.shape))

    exact = evaluate(model, feeds, lambda array: array)
    trials = [evaluate(model, feeds, round_at_random) for _ in range(TRIALS)]
    outputs = {
        name: {
            "shape": exact[name].shape,
            "data": exact[name].ravel().tolist(),
            "roundingError": max(np.abs(trial[name] - exact[name]).max() for trial in trials),
        }
        for name in (output.name for output in model.graph.output)
    }
    print(json.dumps(outputs, allow_nan=False))


if __name__ == "__main__":
    main()
