// Products of 8-bit quantized values, which must agree exactly.
import { agree, combinations } from "../cases.mjs";
import { scalar, uniform } from "../tensors.mjs";

const columns = 6;

const quantized = (type, shape) =>
  type === "int8" ? uniform(type, shape, -128, 128) : uniform(type, shape, 0, 256);
const middle = (type, shape = []) =>
  type === "int8" ? uniform(type, shape, -20, 20) : uniform(type, shape, 108, 148);
const scales = (shape) => uniform("float32", shape, 0.01, 0.03);
const withQuantization = (x, each = []) => [x, scales(each), middle(x.type, each)];
// Some results saturate, and most do not.
const result = (type) => [scalar("float32", 0.125), middle(type)];

const convolutions = [
  [[2, 4, 9], [columns, 4, 3], { strides: [2], auto_pad: "SAME_LOWER" }],
  [[2, 4, 6, 5], [columns, 2, 3, 2], { group: 2, pads: [1, 0, 2, 1], dilations: [1, 2] }],
  [[1, columns, 5, 5], [columns, 1, 3, 3], { group: columns, pads: [1, 1, 1, 1] }],
  [[1, 2, 3, 4, 5], [columns, 2, 2, 2, 2], { strides: [1, 2, 2] }],
];

for (const { types, each } of combinations({
  types: [
    ["uint8", "uint8"],
    ["uint8", "int8"],
    ["int8", "int8"],
  ],
  each: [[], [columns]],
})) {
  const [left, right] = types;
  const label = `${left} by ${right}, per ${each.length > 0 ? "column" : "tensor"}`;
  const [a, b] = [quantized(left, [2, 5, 19]), quantized(right, [19, columns])];
  agree("MatMulInteger", label, {
    inputs: [a, b, middle(left), middle(right, each)],
    outputs: ["int32"],
  });
  agree("QLinearMatMul", label, {
    inputs: [...withQuantization(a), ...withQuantization(b, each), ...result(left)],
    outputs: [left],
  });

  for (const [image, filters, attributes] of convolutions) {
    const [x, w] = [quantized(left, image), quantized(right, filters)];
    const bias = uniform("int32", [columns], -5000, 5000);
    agree("QLinearConv", label, {
      inputs: [...withQuantization(x), ...withQuantization(w, each), ...result(left), bias],
      attributes,
      outputs: [left],
    });
    // onnxruntime has no zero point per channel here.
    if (each.length > 0) continue;
    const inputs = [x, w, middle(left), middle(right)];
    agree("ConvInteger", label, { inputs, attributes, outputs: ["int32"] });
  }
}
