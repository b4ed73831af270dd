// Models for the tests of how the GPU behaves, with feeds that differ by a seed.
import { compareOutputs } from "../models/compare.mjs";
import { integers, randomNumbers } from "../models/inputs.mjs";
import { floats, tensor } from "../peer/tensors.mjs";
import { runOnCpu } from "../support/engine.mjs";
import { to, trace } from "./trace.mjs";

export function seeded(seed, ...shape) {
  const length = shape.reduce((product, size) => product * size, 1);
  return tensor("float32", Array.from({ length }, randomNumbers(seed * 7919)), shape);
}

export const tokenIds = (seed, length) =>
  integers(
    [1, length],
    Array.from({ length }, (_, i) => 2 + ((seed * 5 + i * 7) % 18)),
  );

/** Throws unless `actual` is what the CPU makes of these feeds. */
export async function assertAsOnCpu(actual, bytes, feeds) {
  compareOutputs(actual, await runOnCpu({ bytes, feeds }), 1e-4);
}

const rows = { x: ["float32", ["rows", 8]] };

/** `y` has the shape of `x`, and so can be fed again. */
export const dense = {
  bytes: trace(rows, (op) => {
    const y = op("Tanh", op("Add", op("MatMul", "x", floats(8, 8)), floats(8)));
    return { y, weights: op("Softmax", y) };
  }),
  feeds: (seed, count = 3) => ({ x: seeded(seed, count, 8) }),
};

/** Det has no shader, and is only in the full engine. */
export const split = {
  bytes: trace(rows, (op) => {
    const squares = op("Reshape", op("MatMul", "x", floats(8, 8)), [-1, 2, 2, 2]);
    return { y: op("Softmax", op("Det", squares, { name: "the determinant" })) };
  }),
  feeds: dense.feeds,
};

/** A channel shuffle and a squeeze-and-excite, with shapes computed as PyTorch exports them. */
export const imageNetwork = {
  bytes: trace({ x: ["float32", ["batch", 3, 12, 12]] }, (op) => {
    const pads = [1, 1, 1, 1];
    const stem = op("Relu", op("Conv", "x", floats(8, 3, 3, 3), floats(8), { pads }));
    const [kept, changed] = op("Split", stem, { axis: 1, num_outputs: 2, results: 2 });
    const branch = op("Conv", changed, floats(4, 1, 3, 3), { group: 4, pads });
    const joined = op("Concat", kept, branch, { axis: 1 });
    const shape = op("Shape", joined);
    const grouped = op("Concat", op("Slice", shape, [0], [1]), [2, 4, 12, 12], { axis: 0 });
    const swapped = op("Transpose", op("Reshape", joined, grouped), { perm: [0, 2, 1, 3, 4] });
    const shuffled = op("Reshape", swapped, shape);
    const squeezed = op("Conv", op("GlobalAveragePool", shuffled), floats(8, 8, 1, 1));
    const excited = op("Mul", shuffled, op("HardSigmoid", squeezed));
    const pooled = op("MaxPool", excited, { kernel_shape: [3, 3], strides: [3, 3] });
    return { y: op("Gemm", op("Flatten", pooled), floats(5, 128), floats(5), { transB: 1 }) };
  }),
  feeds: (seed, batch = 1) => ({ x: seeded(seed, batch, 3, 12, 12) }),
};

/** As in RoBERTa, the positions and the mask come from the ids, of which 1 is padding. */
export const textNetwork = {
  bytes: trace({ ids: ["int64", [1, "length"]] }, (op) => {
    const one = integers([], [1]);
    const isWord = op("Not", op("Equal", "ids", one));
    const words = op("Cast", isWord, { to: to.int64 });
    const positions = op("Add", op("Mul", op("CumSum", words, one), words), one);
    const sum = op(
      "Add",
      op("Gather", floats(20, 8), "ids"),
      op("Gather", floats(40, 8), positions),
    );
    const x = op("LayerNormalization", sum, floats(8), floats(8));
    const scores = op("MatMul", x, op("Transpose", x, { perm: [0, 2, 1] }));
    const mask = op("Mul", op("Sub", 1, op("Cast", isWord, { to: to.float32 })), -1e9);
    return { y: op("MatMul", op("Softmax", op("Add", scores, mask)), x) };
  }),
  feeds(seed, length = 9) {
    const ids = tokenIds(seed, length);
    ids.data.fill(1n, length - (seed % 4));
    return { ids };
  },
};

/** One layer of a language model. Its cache grows by Concat, as in most exports. */
export const decoder = {
  bytes: trace(
    {
      ids: ["int64", [1, "length"]],
      pastKeys: ["float32", [1, 2, "past", 4]],
      pastValues: ["float32", [1, 2, "past", 4]],
    },
    (op) => {
      const swap = (value) => op("Transpose", value, { perm: [0, 2, 1, 3] });
      const x = op("Gather", floats(20, 8), "ids");
      const heads = () => swap(op("Reshape", op("MatMul", x, floats(8, 8)), [1, -1, 2, 4]));
      const keys = op("Concat", "pastKeys", heads(), { axis: 2 });
      const values = op("Concat", "pastValues", heads(), { axis: 2 });
      const scores = op("MatMul", heads(), op("Transpose", keys, { perm: [0, 1, 3, 2] }));
      const mixed = op("MatMul", op("Softmax", op("Mul", scores, 0.5)), values);
      const logits = op("MatMul", op("Reshape", swap(mixed), [1, -1, 8]), floats(8, 20));
      return { logits, keys, values };
    },
  ),
  carry: { keys: "pastKeys", values: "pastValues" },
  feeds: (seed, length = 1) => ({ ids: tokenIds(seed, length) }),
};
