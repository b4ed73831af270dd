"""Turns the cache of transformers into a flat list of tensors, a key and a value for each layer."""

from collections.abc import Sequence

import torch
import transformers


def cache_names(prefix: str, layers: int) -> list[str]:
    return [f"{prefix}.{layer}.{part}" for layer in range(layers) for part in ("key", "value")]


def flatten_cache(cache: transformers.DynamicCache) -> list[torch.Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def restore_cache(tensors: Sequence[torch.Tensor]) -> transformers.DynamicCache:
    return transformers.DynamicCache(list(zip(tensors[::2], tensors[1::2], strict=True)))
