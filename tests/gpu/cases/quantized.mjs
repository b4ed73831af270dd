import { floats, scalar, tensor, uniform } from "../../peer/tensors.mjs";
import { assertClose } from "../../support/engine.mjs";
import { agree, node, shown } from "../shader_case.mjs";

const everywhere = true;
const bytes = (type, ...shape) =>
  type === "int8" ? uniform(type, shape, -128, 128) : uniform(type, shape, 0, 256);
const zeros = (type, ...shape) =>
  type === "int8" ? uniform(type, shape, -20, 20) : uniform(type, shape, 108, 148);
const scales = (...shape) => uniform("float32", shape, 0.01, 0.03);
const withWeights = { forms: ["with constants"] };

/** For results that are rounded from floats, whose last bits differ between devices. */
const withinOneStep = (actual, expected) => assertClose(actual.data, expected.data, 0, 1);

for (const type of ["uint8", "int8"]) {
  for (const [shape, each, attributes] of [
    [[1], [], {}],
    [[5], [], {}],
    [[4, 64], [], {}],
    [[3, 5, 7], [5], { axis: 1 }],
    [[5, 63], [63], { axis: 1 }],
  ]) {
    const parameters = [scales(...each), zeros(type, ...each)];
    const title = `of [${shape}] in ${type}, with scales of [${each}]`;
    const x = uniform("float32", shape, -4, 4);
    agree(`QuantizeLinear ${title}`, [x, ...parameters], node("QuantizeLinear", attributes));
    const codes = bytes(type, ...shape);
    agree(
      `DequantizeLinear ${title}`,
      [codes, ...parameters],
      node("DequantizeLinear", attributes),
    );
  }

  for (const channels of [4, 5]) {
    const window = { kernel_shape: [3, 3], strides: [2, 2], pads: [1, 1, 1, 1] };
    agree(
      `MaxPool of ${channels} channels in ${type}`,
      [bytes(type, 2, channels, 5, 7)],
      node("MaxPool", window),
    );
  }

  const edges = [0.25, 0.75, 1.25, 63.25, 63.75, 64, 1e4, 3e9, 1e30, Infinity];
  agree(
    `QuantizeLinear to ${type} rounds to even, and saturates`,
    [tensor("float32", [...edges, ...edges.map((x) => -x)]), scalar("float32", 0.5), zeros(type)],
    node("QuantizeLinear"),
    { everywhere },
  );

  for (const softmax of ["Softmax", "LogSoftmax"]) {
    for (const [shape, axis] of [
      [[3, 5], 1],
      [[2, 257], 1],
      [[2, 7, 3], 1],
    ]) {
      const lowest = type === "int8" ? -128 : 0;
      const [scale, zero] = softmax === "Softmax" ? [1 / 256, lowest] : [1 / 16, lowest + 255];
      agree(
        `quantized ${softmax} of [${shape}] in ${type}`,
        [bytes(type, ...shape)],
        (op, x) => {
          const y = op(softmax, op("DequantizeLinear", x, 0.04, zeros(type)), { axis });
          return op("QuantizeLinear", y, scale, scalar(type, zero));
        },
        { compare: withinOneStep },
      );
    }
  }
}

for (const [title, x] of Object.entries({
  "one element": tensor("float32", [0.7]),
  "positive values": uniform("float32", [63], 1, 3),
  "negative values": uniform("float32", [5, 13], -3, -1),
  "both signs": floats(257, 65),
  zeros: tensor("float32", [0, 0, 0, 0, 0]),
})) {
  agree(`DynamicQuantizeLinear of ${title}`, [x], node("DynamicQuantizeLinear", { results: 3 }), {
    rtol: 1e-6,
    atol: 0,
    isFlat: title === "zeros",
  });
}

for (const [left, right, rows, depth, columns, each] of [
  ["uint8", "uint8", 1, 1, 1, []],
  ["uint8", "int8", 1, 257, 65, []],
  ["uint8", "int8", 1, 384, 64, [64]],
  ["int8", "int8", 5, 3, 63, [63]],
  ["uint8", "uint8", 65, 63, 5, [5]],
  ["int8", "uint8", 64, 64, 64, []],
  ["uint8", "int8", 37, 132, 68, [68]],
]) {
  const [a, b] = [bytes(left, rows, depth), bytes(right, depth, columns)];
  const [aZero, bZero] = [zeros(left), zeros(right, ...each)];
  const title = `of ${rows}x${depth}x${columns}, ${left} by ${right}, zero points of [${each}]`;
  // A list of zero points needs constant weights, and scales must be constant, or the CPU takes over.
  const forms = each.length > 0 ? withWeights : {};
  agree(`MatMulInteger ${title}`, [a, b, aZero, bZero], node("MatMulInteger"), forms);
  const [aScale, bScale, yZero] = [scales(), scales(...each), zeros(left)];
  agree(
    `QLinearMatMul ${title}`,
    [a, b],
    (op, x, w) => op("QLinearMatMul", x, aScale, aZero, w, bScale, bZero, 0.3, yZero),
    { ...forms, compare: withinOneStep },
  );
  agree(
    `a dynamically quantized product ${title}`,
    [floats(rows, depth), b, scales(...each), bZero, floats(columns)],
    (op, x, w, scale, zero, bias) => {
      const [codes, step, middle] = op("DynamicQuantizeLinear", x, { results: 3 });
      const sums = op("Cast", op("MatMulInteger", codes, w, middle, zero), { to: 1 });
      return op("Add", op("Mul", sums, op("Mul", step, scale)), bias);
    },
    withWeights,
  );
}

// These sums pass 2^24, where float32 stops counting.
agree(
  "MatMulInteger of large sums is exact",
  [uniform("uint8", [3, 2049], 250, 256), uniform("uint8", [2049, 5], 250, 256)],
  node("MatMulInteger"),
  { everywhere },
);
agree(
  "MatMulInteger of batches",
  [bytes("uint8", 2, 3, 5, 7), bytes("int8", 3, 7, 6)],
  node("MatMulInteger"),
);

for (const [left, right, image, filters, attributes] of [
  ["uint8", "int8", [1, 3, 9, 9], [5, 3, 3, 3], { strides: [2, 2], pads: [1, 1, 1, 1] }],
  ["uint8", "uint8", [2, 16, 5, 7], [65, 16, 1, 1], {}],
  [
    "int8",
    "int8",
    [1, 8, 7, 6],
    [12, 4, 3, 2],
    { group: 2, dilations: [2, 1], pads: [2, 0, 1, 1] },
  ],
  ["uint8", "int8", [1, 12, 6, 6], [12, 1, 3, 3], { group: 12, pads: [1, 1, 1, 1] }],
  ["int8", "int8", [1, 5, 65], [5, 1, 4], { group: 5, pads: [3, 0] }],
]) {
  const channels = filters[0];
  const [x, w] = [bytes(left, ...image), bytes(right, ...filters)];
  const title = `of ${left}[${image}] by ${right}[${filters}] ${shown(attributes)}`;
  // Padding counts as the zero point, not as the code 0.
  agree(`ConvInteger ${title}`, [x, w, zeros(left), zeros(right)], node("ConvInteger", attributes));
  const ofImage = [scales(), zeros(left)];
  const ofFilters = [scales(channels), zeros(right, channels)];
  const result = [scalar("float32", 0.125), zeros(left), uniform("int32", [channels], -5000, 5000)];
  agree(
    `QLinearConv ${title}`,
    [x, w],
    (op, data, weights) =>
      op("QLinearConv", data, ...ofImage, weights, ...ofFilters, ...result, attributes),
    { ...withWeights, compare: withinOneStep },
  );
}

agree(
  "a block of a network in QDQ form",
  [floats(1, 8, 9, 9)],
  (op, x) => {
    function rounded(value, scale) {
      const zero = scalar("uint8", 120);
      return op("DequantizeLinear", op("QuantizeLinear", value, scale, zero), scale, zero);
    }
    // Scales that are powers of two keep every sum exact, so that no rounding can differ.
    const w = op("DequantizeLinear", bytes("int8", 8, 8, 3, 3), 2 ** -9);
    const input = rounded(x, 2 ** -7);
    const features = rounded(op("Conv", input, w, { pads: [1, 1, 1, 1] }), 2 ** -5);
    const sum = rounded(op("Add", features, input), 2 ** -5);
    return rounded(op("MaxPool", sum, { kernel_shape: [2, 2], strides: [2, 2] }), 2 ** -5);
  },
  { forms: ["fed"] },
);

for (const bits of [4, 8]) {
  for (const [rows, K, N, block_size, zeroPoints] of [
    [1, 16, 1, 16, "none"],
    [1, 576, 65, 32, "none"],
    [1, 257, 63, 64, "packed"],
    [1, 96, 260, 32, "float"],
    [3, 90, 5, 16, "packed"],
    [5, 384, 64, 128, "float"],
    [65, 160, 67, 32, "packed"],
    [64, 512, 64, 256, "none"],
  ]) {
    const blocks = Math.ceil(K / block_size);
    const zero = {
      none: null,
      packed: bytes("uint8", N, Math.ceil((blocks * bits) / 8)),
      float: uniform("float32", [N, blocks], 0, 15),
    }[zeroPoints];
    const weights = bytes("uint8", N, blocks, (block_size * bits) / 8);
    const steps = uniform("float32", [N, blocks], -0.02, 0.02);
    const attributes = { K, N, bits, block_size };
    agree(
      `MatMulNBits of ${rows} rows, zero points ${zeroPoints} ${shown(attributes)}`,
      [floats(1, rows, K), weights, steps, zero, floats(N), floats(1, rows, N)],
      (op, a, b, scale, middle, bias, residual) =>
        op(
          "Add",
          op("com.microsoft.MatMulNBits", a, b, scale, middle, null, bias, attributes),
          residual,
        ),
      { atol: 1e-4 },
    );
  }
}
