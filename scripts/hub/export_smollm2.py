"""Exports SmolLM2 in int4, into `plain`, `gqa` and `float_table`, each laid out as on the hub."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import torch
import transformers

from exporters import Inputs, export_with_torchscript
from grouped_query_graph import grouped_query_model
from key_value_cache import cache_names, flatten_cache, restore_cache
from quantization import require_operators, write_int4

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
COMPANIONS = ["config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json"]


class Step(torch.nn.Module):
    """Serves the prompt too, given a cache of length zero."""

    def __init__(self, model: transformers.PreTrainedModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ids, mask, positions, *past = inputs
        result = self.model(
            input_ids=ids,
            attention_mask=mask,
            position_ids=positions,
            past_key_values=restore_cache(past),
        )
        return result.logits, *flatten_cache(result.past_key_values)


def traced_model(model: transformers.PreTrainedModel) -> onnx.ModelProto:
    """In ONNX's own operators, with the names that Optimum gives."""
    config = model.config
    tokens = {0: "batch_size", 1: "sequence_length"}
    inputs: Inputs = {
        "input_ids": (torch.randint(1000, (2, 3)), tokens),
        "attention_mask": (torch.ones(2, 8).long(), {0: "batch_size", 1: "total_sequence_length"}),
        "position_ids": (torch.arange(5, 8).repeat(2, 1), tokens),
    }
    for name in cache_names("past_key_values", config.num_hidden_layers):
        past = torch.randn(2, config.num_key_value_heads, 5, config.head_dim)
        inputs[name] = (past, {0: "batch_size", 2: "past_sequence_length"})
    outputs = ["logits", *cache_names("present", config.num_hidden_layers)]
    with TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.onnx"
        export_with_torchscript(Step(model), inputs, outputs, path)
        return onnx.version_converter.convert_version(onnx.load(path), 21)


def write_form(
    model: onnx.ModelProto, folder: Path, *, zero_points: bool, tables: bool = True
) -> None:
    folder.mkdir()
    path = folder / "onnx" / "model_q4.onnx"
    write_int4(model, path, zero_points=zero_points, tables=tables)
    if tables:
        require_operators(path, {"GatherBlockQuantized"})
    for name in COMPANIONS:
        shutil.copyfile(transformers.utils.cached_file(REPOSITORY, name), folder / name)


def main(folder: Path) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(REPOSITORY, dtype=torch.float32)
    # One of each kind, since both are common.
    write_form(grouped_query_model(model), folder / "gqa", zero_points=False)
    write_form(traced_model(model), folder / "plain", zero_points=True)
    # The build of onnxruntime-web in transformers.js has no GatherBlockQuantized.
    write_form(grouped_query_model(model), folder / "float_table", zero_points=False, tables=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
