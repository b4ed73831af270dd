"""Writes a Llama in onnxruntime's own operators, the form that its model builder gives them."""

import onnx
import torch
import transformers

from graph_writer import FLOAT, INT32, INT64, GraphWriter, Ports
from key_value_cache import cache_names


class LlamaWriter(GraphWriter):
    def __init__(self, llama: transformers.LlamaModel) -> None:
        super().__init__()
        self.config = llama.config
        positions = torch.arange(self.config.max_position_embeddings)
        angles = torch.outer(positions, llama.rotary_emb.inv_freq)
        self.rotations = [self.constant(angles.cos()), self.constant(angles.sin())]
        one = self.constant(torch.tensor([1]))
        counts = self.add("ReduceSum", ["attention_mask", one], keepdims=0)
        shape = self.add("Shape", ["attention_mask"])
        total = self.add("Gather", [shape, self.constant(torch.tensor(1))])
        # The last position of each sequence, and the length of the longest.
        self.lengths = [
            self.add("Cast", [length], to=INT32)
            for length in (self.add("Sub", [counts, one]), total)
        ]

    def linear(self, x: str, layer: torch.nn.Linear, *outputs: str) -> str:
        return self.add("MatMul", [x, self.constant(layer.weight.T)], outputs)

    def normalize(self, x: str, norm: torch.nn.Module) -> str:
        inputs = [x, self.constant(norm.weight)]
        epsilon = self.config.rms_norm_eps
        return self.add("SimplifiedLayerNormalization", inputs, axis=-1, epsilon=epsilon)

    def add_and_normalize(self, x: str, skip: str, norm: torch.nn.Module) -> tuple[str, str]:
        """Returns the normalized sum, and the sum."""
        normalized, total = self.name(), f"{self.name()}_sum"
        self.add(
            "com.microsoft.SkipSimplifiedLayerNormalization",
            [x, skip, self.constant(norm.weight)],
            [normalized, "", "", total],
            epsilon=self.config.rms_norm_eps,
        )
        return normalized, total

    def rotate(self, x: str) -> str:
        return self.add("com.microsoft.RotaryEmbedding", [x, "position_ids", *self.rotations])

    def attend(self, x: str, layer: torch.nn.Module) -> str:
        query = self.rotate(self.linear(x, layer.q_proj))
        key = self.rotate(self.linear(x, layer.k_proj))
        value = self.linear(x, layer.v_proj)
        parts = [f"{layer.layer_idx}.key", f"{layer.layer_idx}.value"]
        mixed = self.add(
            "com.microsoft.GroupQueryAttention",
            [query, key, value, *(f"past_key_values.{part}" for part in parts), *self.lengths],
            [self.name(), *(f"present.{part}" for part in parts)],
            num_heads=self.config.num_attention_heads,
            kv_num_heads=self.config.num_key_value_heads,
            scale=layer.scaling,
        )
        return self.linear(mixed, layer.o_proj)

    def feed_forward(self, x: str, layer: torch.nn.Module) -> str:
        gate = self.linear(x, layer.gate_proj)
        activated = self.add("Mul", [gate, self.add("Sigmoid", [gate])])
        gated = self.add("Mul", [activated, self.linear(x, layer.up_proj)])
        return self.linear(gated, layer.down_proj)


def ports_of(config: transformers.LlamaConfig) -> tuple[Ports, Ports]:
    def cache(prefix: str, length: str) -> Ports:
        shape = ["batch_size", config.num_key_value_heads, length, config.head_dim]
        return dict.fromkeys(cache_names(prefix, config.num_hidden_layers), (FLOAT, shape))

    tokens = ["batch_size", "sequence_length"]
    inputs: Ports = {
        "input_ids": (INT64, tokens),
        "attention_mask": (INT64, ["batch_size", "total_sequence_length"]),
        "position_ids": (INT64, tokens),
        **cache("past_key_values", "past_sequence_length"),
    }
    outputs: Ports = {
        "logits": (FLOAT, [*tokens, config.vocab_size]),
        **cache("present", "total_sequence_length"),
    }
    return inputs, outputs


def grouped_query_model(model: transformers.LlamaForCausalLM) -> onnx.ModelProto:
    llama = model.model
    writer = LlamaWriter(llama)
    residual = writer.add("Gather", [writer.constant(llama.embed_tokens.weight), "input_ids"])
    first_norm, *next_norms = [*(layer.input_layernorm for layer in llama.layers), llama.norm]
    x = writer.normalize(residual, first_norm)
    for layer, next_norm in zip(llama.layers, next_norms, strict=True):
        attended = writer.attend(x, layer.self_attn)
        x, residual = writer.add_and_normalize(residual, attended, layer.post_attention_layernorm)
        x, residual = writer.add_and_normalize(
            residual, writer.feed_forward(x, layer.mlp), next_norm
        )
    writer.linear(x, model.lm_head, "logits")
    return writer.model(*ports_of(model.config))
