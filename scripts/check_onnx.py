"""Prints a line for each given file that fails ONNX's full check, or needs another domain."""

import sys
from pathlib import Path

import onnx


def problem_with(path: Path) -> str:
    model = onnx.load(path)
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return " ".join(str(error).split())
    # The checker passes over the operators of domains that it does not know.
    domains = {each.domain for each in model.opset_import} - {"", "ai.onnx"}
    return f"it needs the domains {sorted(domains)}" if domains else ""


def main() -> None:
    for path in map(Path, sys.argv[1:]):
        if problem := problem_with(path):
            print(f"{path.name}: {problem}")


if __name__ == "__main__":
    main()
