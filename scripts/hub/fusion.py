"""Rewrites a transformer with onnxruntime's own operators, as many on the hub have been."""

from pathlib import Path

from onnxruntime.transformers.optimizer import optimize_model


def write_fused(source: Path, folder: Path, model_type: str, operators: set[str]) -> None:
    """Writes `fused/model.onnx`, which must have gained all the `operators`."""
    fused = optimize_model(str(source), model_type, opt_level=0)
    if missing := operators - {node.op_type for node in fused.nodes()}:
        raise RuntimeError(f"the optimizer made no {', '.join(sorted(missing))}")
    (folder / "fused").mkdir()
    fused.save_model_to_file(str(folder / "fused" / "model.onnx"))
