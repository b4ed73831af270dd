"""Exports distilgpt2 into the given folder, with a prompt and PyTorch's continuation of it."""

import sys
from pathlib import Path

import torch
import transformers

from exporters import Inputs, export_both_ways, write_task
from fusion import write_fused
from key_value_cache import cache_names, flatten_cache, restore_cache

REPOSITORY = "distilbert/distilgpt2"
PROMPT = "The old lighthouse keeper opened the door and"


class Step(torch.nn.Module):
    """Serves the first step too, given a cache of length zero."""

    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_pretrained(REPOSITORY)

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ids, mask, positions, *past = inputs
        result = self.model(
            input_ids=ids,
            attention_mask=mask,
            position_ids=positions,
            past_key_values=restore_cache(past),
        )
        return result.logits, *flatten_cache(result.past_key_values)


def main(folder: Path) -> None:
    step = Step()
    config = step.model.config
    head_size = config.n_embd // config.n_head
    past_names = cache_names("past", config.n_layer)
    inputs: Inputs = {
        "input_ids": (torch.randint(1000, (2, 3)), {0: "batch", 1: "length"}),
        "attention_mask": (torch.ones(2, 8).long(), {0: "batch", 1: "total"}),
        "position_ids": (torch.arange(5, 8).repeat(2, 1), {0: "batch", 1: "length"}),
    }
    for name in past_names:
        inputs[name] = (torch.randn(2, config.n_head, 5, head_size), {0: "batch", 2: "past"})
    export_both_ways(step, inputs, ["logits", *cache_names("present", config.n_layer)], folder)
    plain = folder / "torchscript" / "model.onnx"
    # The optimizer does not recognize the attention of transformers 5.
    write_fused(plain, folder, "gpt2", {"FastGelu", "SkipLayerNormalization"})

    prompt = transformers.AutoTokenizer.from_pretrained(REPOSITORY)(PROMPT, return_tensors="pt")
    tokens = step.model.generate(**prompt, do_sample=False, max_new_tokens=20)[0].tolist()
    length = prompt.input_ids.shape[1]
    write_task(
        folder,
        prompt=tokens[:length],
        pytorchTokens=tokens[length:],
        emptyCache=dict.fromkeys(past_names, torch.zeros(1, config.n_head, 0, head_size)),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
