"""Writes a model with each of PyTorch's ONNX exporters, and the data that its test reads."""

import json
from pathlib import Path

import torch

# By name: an example of each input, and the names of its free axes.
Inputs = dict[str, tuple[torch.Tensor, dict[int, str]]]


def export_with_dynamo(
    model: torch.nn.Module, inputs: Inputs, outputs: list[str], path: Path
) -> None:
    """Leaves the weights in a file beside the model, as the exporter does by default."""
    free = tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for _, axes in inputs.values())
    torch.onnx.export(
        model.eval(),
        tuple(example for example, _ in inputs.values()),
        path,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_shapes=(free,),
        dynamo=True,
        verbose=False,
    )


def export_with_torchscript(
    model: torch.nn.Module, inputs: Inputs, outputs: list[str], path: Path
) -> None:
    torch.onnx.export(
        model.eval(),
        tuple(example for example, _ in inputs.values()),
        path,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes={name: axes for name, (_, axes) in inputs.items()},
        opset_version=17,
        dynamo=False,
    )


def export_both_ways(
    model: torch.nn.Module, inputs: Inputs, outputs: list[str], folder: Path, name: str = "model"
) -> None:
    """Writes `dynamo/<name>.onnx` and `torchscript/<name>.onnx`. `forward` must take `*inputs`."""
    exporters = {"dynamo": export_with_dynamo, "torchscript": export_with_torchscript}
    for exporter, export in exporters.items():
        (folder / exporter).mkdir(exist_ok=True)
        export(model, inputs, outputs, folder / exporter / f"{name}.onnx")


def write_task(folder: Path, **entries: object) -> None:
    """Writes `task.json`, where a tensor is `{ type, shape, data }`."""

    def describe(tensor: torch.Tensor) -> dict[str, object]:
        element = str(tensor.dtype).removeprefix("torch.")
        return {"type": element, "shape": list(tensor.shape), "data": tensor.flatten().tolist()}

    (folder / "task.json").write_text(json.dumps(entries, default=describe))
