// onnxruntime's own quantized operators.
import { agree, combinations } from "../cases.mjs";
import { floats, scalar, tensor, uniform } from "../tensors.mjs";

const quantized = (type, ...shape) =>
  type === "int8" ? uniform(type, shape, -128, 128) : uniform(type, shape, 0, 256);
const scales = (...shape) => uniform("float32", shape, 0.001, 0.003);
const quantization = (type, scale) => [
  scalar("float32", scale),
  scalar(type, type === "int8" ? -9 : 117),
];

for (const type of ["uint8", "int8"]) {
  const x = (scale, ...shape) => [quantized(type, ...shape), ...quantization(type, scale)];
  const agreeQuantized = (op, inputs, attributes) =>
    agree(`com.microsoft.${op}`, type, { inputs, attributes, outputs: [type] });
  const result = quantization(type, 0.0517);

  agreeQuantized("QLinearAdd", [...x(0.031, 2, 3, 9), ...x(0.043, 2, 3, 9), ...result]);
  agreeQuantized("QLinearMul", [...x(0.031, 2, 3, 9), ...x(0.023, 3, 1), ...result]);
  agreeQuantized("QLinearSigmoid", [...x(0.031, 40), ...quantization(type, 0.0077)]);
  agreeQuantized("QLinearLeakyRelu", [...x(0.031, 40), ...result], { alpha: { float: 0.3 } });
  agreeQuantized("QLinearConcat", [...result, ...x(0.031, 2, 3), ...x(0.0517, 2, 5)], { axis: 1 });
  agreeQuantized("QLinearWhere", [
    tensor("bool", [1, 0, 1]),
    ...x(0.031, 2, 3),
    ...x(0.043, 2, 3),
    ...result,
  ]);
  agreeQuantized("QuantizeLinear", [floats(30), ...quantization(type, 0.013)]);
  agree("com.microsoft.DequantizeLinear", type, { inputs: x(0.031, 30) });
  for (const channels_last of [0, 1]) {
    agreeQuantized("QLinearGlobalAveragePool", [...x(0.31, 2, 5, 4, 3), ...result], {
      channels_last,
    });
    agreeQuantized("QLinearAveragePool", [...x(0.031, 1, 5, 6, 7), ...result], {
      channels_last,
      kernel_shape: [3, 2],
      pads: [1, 0, 1, 1],
    });
  }
}

for (const { type, each } of combinations({ type: ["uint8", "int8"], each: [[], [12]] })) {
  const label = `${type}, per ${each.length > 0 ? "column" : "tensor"}`;
  const [weights, scale, zero] = [
    quantized(type, 4, 12),
    scales(...each),
    quantized(type, ...each),
  ];
  const [a, aScale, aZero] = [quantized("uint8", 2, 3, 4), ...quantization("uint8", 0.02)];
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
    quantized("uint8", 4, 3),
    aScale,
    aZero,
    quantized(type, 12, 4),
    scale,
    zero,
    uniform("int32", [12], -5000, 5000),
  ];
  const attributes = { transA: 1, transB: 1, alpha: { float: 0.7 } };
  agree("com.microsoft.QGemm", label, { inputs: gemm, attributes });
  agree("com.microsoft.QGemm", `${label}, with a quantized output`, {
    inputs: [...gemm, ...quantization("uint8", 0.0113)],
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
      quantized("int8", 2, 5, 12),
      quantized("int8", 2, 3, 12),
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
    ...tables.map((shape) => quantized("uint8", ...shape)),
    tensor("int32", [1, 1, 0], [1, 3]),
    ...tables.map(() => scales()),
    ...tables.map(() => quantized("uint8")),
  ],
  attributes: { epsilon: { float: 1e-5 } },
  outputs: ["float32", "int32"],
});
