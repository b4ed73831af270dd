"""Takes an int4 file, an adapter's folder and tokens, and prints PEFT's logits after the last."""

import json
import sys
import warnings
from pathlib import Path

import peft
import torch

from adapted_llama import dequantized_llama, last_logits


def main(source: str, adapter: str, *tokens: str) -> None:
    # PEFT only warns of the entries that it does not find.
    warnings.filterwarnings("error", message=".*missing adapter keys")
    model = peft.PeftModel.from_pretrained(dequantized_llama(Path(source)), adapter)
    print(json.dumps(last_logits(model, torch.tensor([int(each) for each in tokens])).tolist()))


if __name__ == "__main__":
    main(*sys.argv[1:])
