// Reductions, normalizations, softmax and the losses.
import { floats, tensor, uniform } from "../../peer/tensors.mjs";
import { agree, awkwardSizes, largestFloat, node, shown } from "../shader_case.mjs";

const everywhere = true;
const reductions = ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd"];
const reducing = (types, axes) => (op, x) => types.map((type) => op(type, x, axes));
const nearOne = (...shape) => uniform("float32", shape, 0.9, 1.1);

for (const length of [...awkwardSizes, 4099]) {
  // ONNX's reduction of one element is a copy, which may need no shader.
  if (length > 1)
    agree(`reductions of rows of ${length}`, [nearOne(3, length)], reducing(reductions, [1]));
  agree(
    `softmaxes of rows of ${length}`,
    [uniform("float32", [5, length], -9, 9)],
    (op, x) => [op("Softmax", x), op("LogSoftmax", x)],
    { isFlat: length === 1, atol: 1e-6 },
  );
  const gains = [floats(length), floats(length)];
  agree(
    `LayerNormalization of rows of ${length}`,
    [floats(3, length), ...gains],
    node("LayerNormalization"),
    {
      isFlat: length === 1,
    },
  );
  agree(
    `RMSNormalization of rows of ${length}`,
    [floats(3, length), gains[0]],
    node("RMSNormalization"),
  );
}

for (const [shape, axes] of [
  [[257, 5], [0]],
  [[3, 65, 64], [1]],
  [[2, 3, 257], [1]],
  [[1000, 3], [1]],
  [
    [3, 5, 4, 7],
    [1, 3],
  ],
  [
    [5, 63, 4],
    [0, 1, 2],
  ],
]) {
  agree(
    `reductions of [${shape}] along [${axes}]`,
    [nearOne(...shape)],
    reducing(reductions, axes),
  );
  if (axes.length > 1) continue;
  agree(
    `softmaxes of [${shape}] along ${axes}`,
    [uniform("float32", shape, -9, 9)],
    (op, x) => ["Softmax", "LogSoftmax"].map((type) => op(type, x, { axis: axes[0] })),
    { atol: 1e-6 },
  );
}

const composed = ["ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp"];
agree("reductions that are made of others", [nearOne(5, 65)], reducing(composed, [1]));

// One running sum in float32 would be off by more than the tolerance.
agree(
  "the mean of a million",
  () => [uniform("float32", [2 ** 20 + 1], 0.1, 0.1001)],
  reducing(["ReduceMean"], [0]),
  { rtol: 1e-5, atol: 0, forms: ["fed"] },
);

/** Rows of `length`, each with one kind of trouble. */
function troubledRows(length) {
  const rows = Array.from({ length: 9 }, () => floats(length).data);
  rows[1][0] = Number.NaN;
  rows[2][length - 1] = Number.NaN;
  rows[3][1] = Infinity;
  rows[4].fill(-Infinity, 0, length - 1);
  rows[5].fill(-Infinity);
  rows[6].fill(-largestFloat, 1, 2);
  rows[7].fill(1e4, 2);
  rows[8].fill(-1e30);
  return tensor(
    "float32",
    rows.flatMap((row) => [...row]),
    [rows.length, length],
  );
}

for (const length of [5, 300]) {
  const x = troubledRows(length);
  const title = `of NaN and infinities in rows of ${length}`;
  agree(`reductions ${title}`, [x], reducing(reductions.slice(0, 4), [1]), { everywhere });
  for (const type of ["Softmax", "LogSoftmax"]) {
    agree(`${type} ${title}`, [x], node(type), { everywhere });
    agree(`${type} ${title}, as columns`, [x], (op, rows) =>
      op(type, op("Transpose", rows), { axis: 0 }),
    );
  }
}
agree(
  "softmaxes of a row of the lowest float",
  [tensor("float32", [...Array(7).fill(-largestFloat), 1, 2, 3], [2, 5])],
  (op, x) => [op("Softmax", x), op("LogSoftmax", x)],
  { everywhere },
);

// The mean of squares, less the square of the mean, would cancel.
agree(
  "LayerNormalization of rows far from 0",
  [uniform("float32", [3, 384], 99, 101), floats(384)],
  node("LayerNormalization"),
  { atol: 1e-4, everywhere },
);
agree(
  "LayerNormalization with its statistics",
  [floats(2, 3, 5, 13), floats(5, 13), floats(5, 13)],
  node("LayerNormalization", { axis: 2, results: 3 }),
);
agree(
  "SkipLayerNormalization with its sum",
  [floats(2, 3, 65), floats(2, 3, 65), floats(65), floats(65), floats(65)],
  (op, ...values) => {
    const results = op("com.microsoft.SkipLayerNormalization", ...values, { results: 4 });
    return [results[0], results[3]];
  },
);

const perChannel = () => [floats(2, 6, 5, 13), floats(6), floats(6)];
agree("InstanceNormalization", perChannel(), node("InstanceNormalization"));
agree("GroupNormalization", perChannel(), node("GroupNormalization", { num_groups: 3 }));
agree("BatchNormalization", [...perChannel(), floats(6), nearOne(6)], node("BatchNormalization"));
agree("LpNormalization", [floats(5, 65)], node("LpNormalization"));

for (const [type, results] of [
  ["SoftmaxCrossEntropyLoss", 2],
  ["NegativeLogLikelihoodLoss", 1],
]) {
  for (const [shape, reduction, isWeighted, ignore_index] of [
    [[1, 3], "mean", false],
    [[65, 257], "mean", true, 2],
    [[257, 4], "sum", false, -100],
    [[5, 63], "none", true],
    [[3, 5, 4, 7], "mean", false, 1],
    [[2, 64, 5], "none", true, 0],
  ]) {
    const [batch, classes, ...rest] = shape;
    const labels = uniform("int64", [batch, ...rest], 0, classes);
    const attributes = { reduction };
    if (ignore_index !== undefined) {
      attributes.ignore_index = ignore_index;
      labels.data[1] = BigInt(ignore_index);
    }
    agree(
      `${type} of [${shape}]${isWeighted ? ", weighted" : ""} ${shown(attributes)}`,
      [uniform("float32", shape, -9, 0), labels, isWeighted ? nearOne(classes) : null],
      node(type, { ...attributes, results }),
    );
  }
  agree(
    `${type} with every label ignored`,
    [floats(3, 4), tensor("int64", [1, 1, 1])],
    node(type, { ignore_index: 1 }),
    { everywhere },
  );
}
