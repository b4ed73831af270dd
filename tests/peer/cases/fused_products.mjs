import { agree, combinations } from "../cases.mjs";
import { floats } from "../tensors.mjs";

function operand(rows, columns, isTransposed, isBatchTransposed) {
  const [first, last] = isTransposed ? [columns, rows] : [rows, columns];
  return isBatchTransposed ? floats(first, 2, 3, last) : floats(2, 3, first, last);
}

const flag = [0, 1];
for (const flags of combinations({
  transA: flag,
  transB: flag,
  transBatchA: flag,
  transBatchB: flag,
})) {
  const { transA, transB, transBatchA, transBatchB } = flags;
  agree("com.microsoft.FusedMatMul", "batches", {
    inputs: [operand(4, 5, transA, transBatchA), operand(5, 6, transB, transBatchB)],
    attributes: { alpha: { float: 0.5 }, ...flags },
  });
}
agree("com.microsoft.FusedMatMul", "a vector, which has no transpose", {
  inputs: [floats(5), floats(6, 5)],
  attributes: { transA: 1, transB: 1 },
});

for (const [activation, parameters] of Object.entries({
  Relu: null,
  Tanh: null,
  Sigmoid: null,
  LeakyRelu: [0.2],
  HardSigmoid: [0.3, 0.4],
  Clip: [-0.5, 0.7],
})) {
  const window = { group: 2, pads: [1, 0, 1, 1], strides: [2, 1] };
  const given = parameters && { activation_params: { floats: parameters } };
  for (const optional of [[], [floats(6), floats(2, 6, 3, 5)]]) {
    agree("com.microsoft.FusedConv", optional.length > 0 ? "a bias and a residual" : "alone", {
      inputs: [floats(2, 4, 6, 5), floats(6, 2, 3, 2), ...optional],
      attributes: { activation, ...window, ...given },
    });
  }
}
