"""Prints the given safetensors file as JSON."""

import json
import sys

from safetensors import safe_open


def main() -> None:
    with safe_open(sys.argv[1], framework="numpy") as file:
        names = file.keys()
        arrays = {name: file.get_tensor(name) for name in names}
        tensors = {
            name: [array.dtype.name, array.shape, array.ravel().tolist()]
            for name, array in arrays.items()
        }
        print(json.dumps({"metadata": file.metadata(), "tensors": tensors}))


if __name__ == "__main__":
    main()
