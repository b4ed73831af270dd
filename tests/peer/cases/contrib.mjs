// onnxruntime's operators of general use. Those of language models are in language.mjs.
import { agree as agreeOn, combinations } from "../cases.mjs";
import { floats, scalar, tensor, uniform } from "../tensors.mjs";

const agree = (op, ...rest) => agreeOn(`com.microsoft.${op}`, ...rest);
const flag = [0, 1];

for (const [activation, parameters] of Object.entries({
  Celu: { alpha: 0.7 },
  Elu: { alpha: 0.7 },
  HardSigmoid: { alpha: 0.3, beta: 0.4 },
  LeakyRelu: { alpha: 0.2 },
  ParametricSoftplus: { alpha: 0.5, beta: 2 },
  Relu: { alpha: 0.2 },
  ScaledTanh: { alpha: 0.5, beta: 2 },
  Selu: { alpha: 1.2, gamma: 0.9 },
  Sigmoid: {},
  Softplus: {},
  Softsign: {},
  Tanh: {},
  ThresholdedRelu: { alpha: 0.3 },
})) {
  const given = Object.entries(parameters).map(([name, float]) => [
    `activation_${name}`,
    { float },
  ]);
  const attributes = { activation, ...Object.fromEntries(given) };
  agree("FusedGemm", "alone", { inputs: [floats(4, 5), floats(5, 6)], attributes });
  agree("FusedGemm", "transposed and scaled", {
    inputs: [floats(5, 4), floats(6, 5), floats(4, 1)],
    attributes: { ...attributes, transA: 1, transB: 1, alpha: { float: 2 }, beta: { float: -1 } },
  });
}

agree("TransposeMatMul", "a batch", {
  inputs: [floats(2, 5, 4), floats(6, 5)],
  attributes: { transA: 1, transB: 1, alpha: { float: 0.5 } },
});
agree("MatMulInteger16", "large values", {
  inputs: [uniform("int16", [2, 3, 2], -32768, 32768), uniform("int16", [2, 5], -32768, 32768)],
  outputs: ["int32"],
});

for (const type of ["float32", "float64"]) {
  for (const metric of ["sqeuclidean", "euclidean"]) {
    agree("CDist", type, {
      inputs: [uniform(type, [5, 7], -3, 3), uniform(type, [9, 7], -3, 3)],
      attributes: { metric },
      outputs: [type],
    });
  }
  // The largest element of each row lies off the diagonal, so that rows must be swapped.
  for (const size of [1, 2, 3, 8, 9, 21]) {
    const matrices = uniform(type, [2, 2, size, size], -1, 1);
    for (let row = 0; row < 4 * size; ++row)
      matrices.data[row * size + ((row + 1) % size)] += size + 1;
    agree("Inverse", `${type} of size ${size}`, { inputs: [matrices], outputs: [type] });
  }
}

for (const axis of [0, 2, -1, -3])
  agree("ExpandDims", `at ${axis}`, { inputs: [floats(2, 3), scalar("int32", axis)] });
agree("SampleOp", "a list", { inputs: [floats(3)] });
agree("GatherND", "int32 indices", { inputs: [floats(3, 4, 2), uniform("int32", [5, 2], 0, 3)] });
for (const upper of flag)
  agree("Trilu", "shifted", {
    inputs: [floats(2, 4, 5), scalar("int64", 1)],
    attributes: { upper },
  });
for (const mode of ["bilinear", "nearest", "bicubic"]) {
  agree("GridSample", "an image", {
    inputs: [floats(1, 2, 4, 5), uniform("float32", [1, 3, 3, 2], -1.3, 1.3)],
    attributes: { mode, padding_mode: "reflection" },
  });
}
for (const mode of ["constant", "reflect", "edge"]) {
  agree("Pad", "pads in a matrix", {
    inputs: [floats(3, 4), tensor("int64", [1, 0, 2, 3], [1, 4]), tensor("float32", [7])],
    attributes: { mode },
  });
}
for (const [type, ...bounds] of [
  ["float32", 1, 4.5],
  ["int32", 9, -3, -4],
  ["int64", -2, 3],
]) {
  agree("Range", type, { inputs: bounds.map((each) => tensor(type, [each])), outputs: [type] });
}
agree("Unique", "in the order found", {
  inputs: [tensor("float32", [2, 1, 1, 3, 4, 3, 2, 2])],
  outputs: ["float32", "int64", "int64"],
});
for (const attributes of [{ size: 3 }, { size: 2, dim: 1, step: 2 }, { size: 2, dim: 0, step: 9 }])
  agree("UnfoldTensor", "three axes", { inputs: [floats(2, 7, 4)], attributes });

for (const type of ["uint8", "int8"]) {
  const lowest = type === "int8" ? -128 : 0;
  const pixels = () => uniform(type, [2, 7, 6, 4], lowest, lowest + 256);
  agree("NhwcMaxPool", type, {
    inputs: [pixels()],
    attributes: { kernel_shape: [3, 2], strides: [2, 2], pads: [1, 0, 0, 1], ceil_mode: 1 },
    outputs: [type],
  });
  for (const channels_last of flag) {
    const quantization = (scale) => [scalar("float32", scale), scalar(type, lowest + 120)];
    const weights = uniform("int8", [6, channels_last ? 4 : 7, 3, 2], -50, 50);
    agree("QLinearConv", type, {
      inputs: [
        ...[pixels(), ...quantization(0.02)],
        ...[weights, uniform("float32", [6], 0.01, 0.02), scalar("int8", 0)],
        ...[...quantization(0.1), uniform("int32", [6], -500, 500)],
      ],
      attributes: { channels_last, pads: [1, 0, 1, 1], strides: [2, 1] },
      outputs: [type],
    });
  }
}

for (const bias of [[], [floats(6)]]) {
  agree("ConvTransposeWithDynamicPads", bias.length > 0 ? "a bias" : "no bias", {
    inputs: [floats(2, 4, 3, 5), floats(4, 3, 3, 2), tensor("int64", [1, 0, 2, 1]), ...bias],
    attributes: { group: 2, strides: [2, 3], output_padding: [1, 1] },
  });
}
for (const auto_pad of ["VALID", "SAME_UPPER"]) {
  agree("ConvTransposeWithDynamicPads", "both kinds of padding", {
    inputs: [floats(1, 2, 3, 5), floats(2, 3, 3, 3), tensor("int64", [1, 0, 2, 1])],
    attributes: { auto_pad },
  });
}
agree("MaxpoolWithMask", "padding at the end", {
  inputs: [floats(2, 3, 7), tensor("int32", [1, 1, 1, 1, 1, 0, 0], [1, 1, 7])],
  attributes: { kernel_shape: [3], strides: [2], pads: [1, 0] },
});
agree("WordConvEmbedding", "words of several lengths", {
  inputs: [
    tensor("int32", [1, 2, 3, 4, 5, 4, 0, 0, 0, 0, 3, 3, 1, 2, 0], [3, 5]),
    ...[floats(4, 1, 3, 2), floats(4), floats(6, 2)],
  ],
});

for (const { mode, size } of combinations({
  mode: ["bilinear", "nearest"],
  size: [
    [1, 1],
    [2, 7],
    [5, 3],
  ],
})) {
  const boxes = [0, 0, 1, 1, 0.9, 0.8, 0.1, 0.25, -0.3, 0.2, 0.7, 1.4];
  agree("CropAndResize", `to ${size}`, {
    inputs: [
      floats(2, 3, 6, 8),
      tensor("float32", boxes, [3, 4]),
      tensor("int32", [1, 0, 1]),
      tensor("int32", size),
    ],
    attributes: { mode, extrapolation_value: { float: 5 } },
  });
}
