"""Exports Whisper-tiny into the given folder, with its tokenizer and a graph for its features."""

import sys
from pathlib import Path

import torch
import transformers

from encoder_decoder import export_encoder_decoder
from exporters import Inputs, export_both_ways, write_task

REPOSITORY = "openai/whisper-tiny"
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]


class LogMel(torch.nn.Module):
    """Whisper's features of one recording, which is padded to 30 seconds."""

    def __init__(self, extractor: transformers.WhisperFeatureExtractor) -> None:
        super().__init__()
        self.hop = extractor.hop_length
        self.window = torch.hann_window(extractor.n_fft)
        self.filters = torch.from_numpy(extractor.mel_filters).float().T

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        (samples,) = inputs
        size = self.window.numel()
        spectrum = torch.stft(samples, size, self.hop, window=self.window, return_complex=False)
        power = spectrum[:, :, :-1].square().sum(-1)
        level = (self.filters @ power).clamp(min=1e-10).log10()
        return (torch.maximum(level, level.max() - 8) + 4) / 4


def rising_tone(rate: int) -> torch.Tensor:
    """One second, which passes through every frequency that the rate can hold."""
    time = torch.arange(rate) / rate
    return torch.sin(torch.pi * rate / 2 * time**2)


def main(folder: Path) -> None:
    processor = transformers.AutoProcessor.from_pretrained(REPOSITORY)
    extractor, tokenizer = processor.feature_extractor, processor.tokenizer
    inputs: Inputs = {"samples": (torch.randn(1, extractor.n_samples), {})}
    export_both_ways(LogMel(extractor), inputs, ["features"], folder, "features")

    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(REPOSITORY)
    features = torch.randn(2, extractor.feature_size, extractor.nb_max_frames)
    export_encoder_decoder(model, features, folder, fixed_length=True)

    tokenizer.save_pretrained(folder)
    rate = extractor.sampling_rate
    tone = rising_tone(rate)
    write_task(
        folder,
        rate=rate,
        tone=tone,
        toneFeatures=extractor(tone, sampling_rate=rate, return_tensors="pt").input_features,
        sampleCount=extractor.n_samples,
        prompt=tokenizer.convert_tokens_to_ids(PROMPT),
        end=tokenizer.eos_token_id,
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
