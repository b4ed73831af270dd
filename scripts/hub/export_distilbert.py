"""Exports DistilBERT, tuned on SST-2, into the given folder, with its tokenizer and labels."""

import sys
from pathlib import Path

import torch
import transformers

from exporters import Inputs, export_both_ways, write_task
from fusion import write_fused
from half_floats import write_float16

REPOSITORY = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


class Classifier(torch.nn.Module):
    """Also returns the last hidden state, since two logits a sentence are little to compare."""

    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModelForSequenceClassification.from_pretrained(REPOSITORY)

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        ids, mask = inputs
        result = self.model(input_ids=ids, attention_mask=mask, output_hidden_states=True)
        return result.logits, result.hidden_states[-1]


def main(folder: Path) -> None:
    classifier = Classifier()
    tokenizer = transformers.AutoTokenizer.from_pretrained(REPOSITORY)
    batch = tokenizer(["An example of some length", "Padded"], padding=True, return_tensors="pt")
    free = {0: "batch", 1: "length"}
    inputs: Inputs = {name: (batch[name], free) for name in ("input_ids", "attention_mask")}
    export_both_ways(classifier, inputs, ["logits", "last_hidden_state"], folder)
    plain = folder / "torchscript" / "model.onnx"
    # The optimizer does not recognize the attention or the embeddings of transformers 5.
    write_fused(plain, folder, "bert", {"BiasGelu", "SkipLayerNormalization"})
    write_float16(plain, folder / "float16" / "model.onnx")
    tokenizer.save_pretrained(folder)
    write_task(folder, labels=classifier.model.config.id2label)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
