"""Saves an export beside its inputs and the predictions of the library that trained it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from scipy.sparse import issparse

from tables import Rows

OPSETS = {"": 18, "ai.onnx.ml": 3}


@dataclass(frozen=True)
class Export:
    name: str
    model: onnx.ModelProto
    # An array for each of the model's inputs, or a dictionary for a map.
    feeds: list[Rows]
    # What the first of its outputs should hold.
    expected: list[Rows]
    tolerance: float = 2e-5


def described(value: Rows) -> dict[str, Any]:
    """JSON has no NaN, so a missing value is null."""
    if isinstance(value, dict):
        return {"map": value}
    array = value.toarray() if issparse(value) else np.asarray(value)
    return {
        "type": "string" if array.dtype.kind in "OU" else array.dtype.name,
        "shape": array.shape,
        "values": [each if each == each else None for each in array.ravel().tolist()],
    }


def save(export: Export, folder: Path) -> None:
    onnx.save(export.model, folder / f"{export.name}.onnx")
    names = [port.name for port in export.model.graph.input]
    record = {
        "feeds": dict(zip(names, map(described, export.feeds), strict=True)),
        "expected": [described(value) for value in export.expected],
        "tolerance": export.tolerance,
    }
    (folder / f"{export.name}.json").write_text(json.dumps(record))


def predictions(estimator: Any, rows: Rows, methods: str | None = None) -> list[Rows]:
    """The results of these space-separated methods, or of those that an export usually has."""
    if methods is None:
        usual = ["predict", "predict_proba"] if hasattr(estimator, "predict") else ["transform"]
        methods = " ".join(method for method in usual if hasattr(estimator, method))
    return [getattr(estimator, method)(rows) for method in methods.split()]
