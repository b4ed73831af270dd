"""Exports a model that generates from an encoder's output, as `start.onnx` and `step.onnx`."""

from pathlib import Path

import torch
import transformers

from exporters import Inputs, export_both_ways
from key_value_cache import cache_names, flatten_cache, restore_cache


class Start(torch.nn.Module):
    """The encoder and the decoder's first step, which has no cache and makes both of them."""

    def __init__(self, model: transformers.PreTrainedModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        source, ids = inputs
        empty = transformers.EncoderDecoderCache(restore_cache([]), restore_cache([]))
        result = self.model(source, decoder_input_ids=ids, past_key_values=empty, use_cache=True)
        return (
            result.logits,
            result.encoder_last_hidden_state,
            *flatten_cache(result.past_key_values.self_attention_cache),
            *flatten_cache(result.past_key_values.cross_attention_cache),
        )


class Step(torch.nn.Module):
    """A later step, which extends the self-attention's cache and only reads the other."""

    def __init__(self, model: transformers.PreTrainedModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ids, encoded, *caches = inputs
        half = len(caches) // 2
        past, cross = restore_cache(caches[:half]), restore_cache(caches[half:])
        result = self.model(
            encoder_outputs=transformers.modeling_outputs.BaseModelOutput(encoded),
            decoder_input_ids=ids,
            past_key_values=transformers.EncoderDecoderCache(past, cross),
            use_cache=True,
        )
        return result.logits, *flatten_cache(result.past_key_values.self_attention_cache)


def export_encoder_decoder(
    model: transformers.PreTrainedModel, source: torch.Tensor, folder: Path, *, fixed_length: bool
) -> None:
    """`source` is an example of the encoder's input: a batch of two, of any length unless fixed."""

    def source_axes(length_axis: int) -> dict[int, str]:
        return {0: "batch"} if fixed_length else {0: "batch", length_axis: "source_length"}

    ids = torch.randint(1000, (2, 3))
    with torch.no_grad():
        _, encoded, *caches = Start(model)(source, ids)
    layers = len(caches) // 4
    past, present, cross = (cache_names(name, layers) for name in ("past", "present", "cross"))

    inputs: Inputs = {
        "source": (source, source_axes(1)),
        "decoder_input_ids": (ids, {0: "batch", 1: "length"}),
    }
    export_both_ways(Start(model), inputs, ["logits", "encoded", *present, *cross], folder, "start")

    inputs = {
        # A step takes one token, but with that length fixed, dynamo's optimizer fails.
        "decoder_input_ids": (torch.randint(1000, (2, 4)), {0: "batch", 1: "length"}),
        "encoded": (encoded, source_axes(1)),
    }
    for name, tensor in zip(past + cross, caches, strict=True):
        axes = {0: "batch", 2: "past"} if name in past else source_axes(2)
        inputs[name] = (tensor.contiguous(), axes)
    export_both_ways(Step(model), inputs, ["logits", *present], folder, "step")
