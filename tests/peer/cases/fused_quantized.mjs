// onnxruntime's own quantized operators.
import { agree, combinations } from "../compare.mjs";
import { floats, scalar, tensor, uniform } from "../tensors.mjs";

const codes = (type, ...shape) =>
  type === "int8" ? uniform(type, shape, -128, 128) : uniform(type, shape, 0, 256);
const scales = (...shape) => uniform("float32", shape, 0.001, 0.003);
const coding = (type, scale) => [
  scalar("float32", scale),
  scalar(type, type === "int8" ? -9 : 117),
];

for (const type of ["uint8", "int8"]) {
  const x = (scale, ...shape) => [codes(type, ...shape), ...coding(type, scale)];
  const inCodes = (op, inputs, attributes) =>
    agree(`com.microsoft.${op}`, type, { inputs, attributes, outputs: [type] });
  const result = coding(type, 0.0517);

  inCodes("QLinearAdd", [...x(0.031, 2, 3, 9), ...x(0.043, 2, 3, 9), ...result]);
  inCodes("QLinearMul", [...x(0.031, 2, 3, 9), ...x(0.023, 3, 1), ...result]);
  inCodes("QLinearSigmoid", [...x(0.031, 40), ...coding(type, 0.0077)]);
  inCodes("QLinearLeakyRelu", [...x(0.031, 40), ...result], { alpha: { float: 0.3 } });
  inCodes("QLinearConcat", [...result, ...x(0.031, 2, 3), ...x(0.0517, 2, 5)], { axis: 1 });
  inCodes("QLinearWhere", [
    tensor("bool", [1, 0, 1]),
    ...x(0.031, 2, 3),
    ...x(0.043, 2, 3),
    ...result,
  ]);
  inCodes("QuantizeLinear", [floats(30), ...coding(type, 0.013)]);
  agree("com.microsoft.DequantizeLinear", type, { inputs: x(0.031, 30) });
  for (const channels_last of [0, 1]) {
    inCodes("QLinearGlobalAveragePool", [...x(0.31, 2, 5, 4, 3), ...result], { channels_last });
    inCodes("QLinearAveragePool", [...x(0.031, 1, 5, 6, 7), ...result], {
      channels_last,
      kernel_shape: [3, 2],
      pads: [1, 0, 1, 1],
    });
  }
}

for (const { type, each } of combinations({ type: ["uint8", "int8"], each: [[], [12]] })) {
  const label = `${type}, per ${each.length > 0 ? "column" : "tensor"}`;
  const [weights, scale, zero] = [codes(type, 4, 12), scales(...each), codes(type, ...each)];
  const [a, aScale, aZero] = [codes("uint8", 2, 3, 4), ...coding("uint8", 0.02)];
  agree("com.microsoft.DynamicQuantizeMatMul", label, {
    inputs: [floats(2, 3, 4), weights, scale, zero, floats(12)],
  });
  agree("com.microsoft.MatMulIntegerToFloat", label, {
    inputs: [a, weights, aScale, scale, aZero, zero, floats(12)],
  });
  agree("com.microsoft.QAttention", label, {
    inputs: [a, weights, floats(12), aScale, scale, tensor("int32", [3, 2]), aZero, zero],
    attributes: { num_heads: 2 },
  });
  const gemm = [
    codes("uint8", 4, 3),
    aScale,
    aZero,
    codes(type, 12, 4),
    scale,
    zero,
    uniform("int32", [12], -5000, 5000),
  ];
  const attributes = { transA: 1, transB: 1, alpha: { float: 0.7 } };
  agree("com.microsoft.QGemm", label, { inputs: gemm, attributes });
  agree("com.microsoft.QGemm", `${label}, to codes`, {
    inputs: [...gemm, ...coding("uint8", 0.0113)],
    attributes,
    outputs: ["uint8"],
  });
}

// onnxruntime also quantizes the data and the hidden state, so it is the less exact of the two.
for (const each of [[2], [2, 12]]) {
  const parameters = () => [
    scales(...each),
    tensor("int8", Array(each.length > 1 ? 24 : 2).fill(0), each),
  ];
  agree("com.microsoft.DynamicQuantizeLSTM", `scales of [${each}]`, {
    inputs: [
      floats(4, 1, 5),
      codes("int8", 2, 5, 12),
      codes("int8", 2, 3, 12),
      floats(2, 24),
      null,
      null,
      null,
      null,
      ...parameters(),
      ...parameters(),
    ],
    attributes: { direction: "bidirectional", hidden_size: 3 },
    outputs: ["float32", "float32", "float32"],
    tolerance: 2e-3,
  });
}

const tables = [[9, 4], [5, 4], [2, 4], [4], [4]];
agree("com.microsoft.QEmbedLayerNormalization", "with segments and a mask", {
  inputs: [
    tensor("int32", [8, 0, 3], [1, 3]),
    tensor("int32", [0, 1, 1], [1, 3]),
    ...tables.map((shape) => codes("uint8", ...shape)),
    tensor("int32", [1, 1, 0], [1, 3]),
    ...tables.map(() => scales()),
    ...tables.map(() => codes("uint8")),
  ],
  attributes: { epsilon: { float: 1e-5 } },
  outputs: ["float32", "int32"],
});
