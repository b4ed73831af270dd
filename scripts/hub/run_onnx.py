"""Takes a language model's file and tokens, and prints onnxruntime's logits after the last."""

import json
import sys

import numpy as np
import onnxruntime


def main(path: str, *tokens: str) -> None:
    session = onnxruntime.InferenceSession(path)
    ids = np.array([tokens], dtype=np.int64)
    feeds = {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "position_ids": np.arange(len(tokens))[None],
    }
    for cache in session.get_inputs():
        if cache.name not in feeds:
            feeds[cache.name] = np.zeros((1, cache.shape[1], 0, cache.shape[3]), np.float32)
    (logits,) = session.run(["logits"], feeds)
    print(json.dumps(logits[0, -1].tolist()))


if __name__ == "__main__":
    main(*sys.argv[1:])
