import { floats, tensor, uniform } from "../../peer/tensors.mjs";
import { agree, awkwardSizes, largestFloat, node, sameBits, shown } from "../shader_case.mjs";
import { to } from "../trace.mjs";

const bothSigns = (values) => values.flatMap((value) => [value, -value]);
const special = [Number.NaN, ...bothSigns([0, 1, 2.5, largestFloat, Infinity])];

// No subnormal is among these, since a GPU may take it for 0.
const wholeRange = tensor("float32", [
  ...special,
  ...bothSigns([1e-30, 1e-7, 1e-4, 0.01, 0.49999997, 0.5, 1.5, 3, 3.92, 10, 20, 44.5, 80, 87]),
  ...bothSigns([89, 100, 104, 1e4, 8388607.5, 8388609, 2 ** 31, 1e13, 2e19, 1e30]),
  ...uniform("float32", [200], -6, 6).data,
]);

const float = (value) => ({ float: value });
const activations = [
  ...["Abs", "Neg", "Sign", "Floor", "Ceil", "Round", "Sqrt", "Reciprocal", "Exp", "Log", "Tanh"],
  ...["Erf", "Sigmoid", "Softplus", "Gelu", "HardSwish", "HardSigmoid", "Relu", "LeakyRelu"],
  ...["Selu", "Elu", "Mish", "Sin", "Cos"],
]
  .map((type) => [type, {}])
  .concat([
    ["Gelu", { approximate: "tanh" }],
    ["Selu", { alpha: float(-2), gamma: float(0.5) }],
    ["LeakyRelu", { alpha: float(-3) }],
    ["HardSigmoid", { alpha: float(-0.4), beta: float(0.1) }],
    ["Swish", { alpha: float(1.7) }],
  ]);

for (const [type, attributes] of activations) {
  agree(`${type} ${shown(attributes)} over all floats`, [wholeRange], node(type, attributes), {
    atol: 1e-6,
    opset: 24,
    everywhere: true,
  });
}

// Written as the textbook has them, these cancel to nothing near 0 or far to the left.
const small = tensor("float32", bothSigns([1e-20, 1e-9, 1e-7, 1e-5, 1e-3, 0.05]));
const leftTail = tensor("float32", [-5, -10, -17, -30, -60]);
for (const [x, types] of [
  [small, ["Tanh", "Erf", "Selu", "Elu", "Gelu"]],
  [leftTail, ["Sigmoid", "Softplus"]],
]) {
  const each = (op, value) => types.map((type) => op(type, value));
  agree(`small results of ${types} keep their digits`, [x], each, {
    rtol: 1e-3,
    atol: 0,
    everywhere: true,
  });
}

// WGSL promises little for these past pi, but a rotary embedding's angles grow with the position.
for (const reach of [4, 2000, 130_000]) {
  agree(
    `Sin and Cos of angles up to ${reach}`,
    [
      tensor("float32", [
        Number.NaN,
        Infinity,
        0,
        ...uniform("float32", [200], -reach, reach).data,
      ]),
    ],
    (op, x) => [op("Sin", x), op("Cos", x)],
    { everywhere: true },
  );
}
agree("Sin and Cos over all floats", [wholeRange], (op, x) => [op("Sin", x), op("Cos", x)], {
  everywhere: true,
});

// WGSL has no literal for an infinity.
for (const bounds of [
  [-1, 2],
  [null, 2],
  [-Infinity, Infinity],
  [-largestFloat, largestFloat],
  [2, 1],
]) {
  agree(`Clip to [${bounds}]`, [wholeRange], (op, x) => op("Clip", x, ...bounds), {
    everywhere: true,
  });
}
agree(
  "constants that are NaN, infinite and the lowest float",
  [wholeRange],
  (op, x) => [Infinity, -Infinity, Number.NaN, -largestFloat].map((value) => op("Add", x, value)),
  { everywhere: true },
);

const column = tensor("float32", special, [special.length, 1]);
const row = tensor("float32", special);
for (const type of [
  ...["Add", "Sub", "Mul", "Max", "Min"],
  ...["Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"],
]) {
  agree(`${type} of each pair of special values`, [column, row], node(type), { everywhere: true });
}
// WebGPU promises a quotient only for a divisor of at most 2^126.
const divisors = tensor("float32", [Number.NaN, ...bothSigns([0, 1, 3, 1e30, Infinity])]);
agree("Div of special values", [column, divisors], node("Div"), { everywhere: true });
agree("PRelu of special values", [wholeRange, tensor("float32", [-0.25])], node("PRelu"), {
  everywhere: true,
});
agree("IsNaN and IsInf", [wholeRange], (op, x) => [op("IsNaN", x), op("IsInf", x)], {
  everywhere: true,
});

agree("a square, by Pow", [wholeRange], (op, x) => op("Pow", x, 2), { everywhere: true });

for (const size of awkwardSizes) {
  agree(`a chain on ${size} elements`, [floats(size), floats(size), floats(1)], (op, x, y, z) =>
    op("Div", z, op("Add", op("Exp", op("Sub", y, op("Mul", x, z))), 0.5)),
  );
}

for (const shapes of [
  [[3, 5, 64], [64]],
  [[3, 5, 63], [63]],
  [[], [5, 4]],
  ...[
    "2,5,3,4 5,1,1",
    "2,5,3,3 2,5,1,1",
    "65,1 1,4",
    "2,1,3,1,2,1 1,3,1,2,1,5",
    "2,1,2,1,2,1,2,1 1,2,1,2,1,2,1,2",
  ].map((pair) => pair.split(" ").map((shape) => shape.split(",").map(Number))),
]) {
  const operands = shapes.map((shape) => floats(...shape));
  agree(`Sub of ${shown(shapes)}`, operands, node("Sub"));
}

// A device may bind only eight buffers to a shader.
agree(
  "a chain of twelve operands",
  Array.from({ length: 12 }, () => floats(5, 13)),
  (op, ...values) => values.reduce((sum, next, i) => op(i % 2 ? "Add" : "Mul", sum, next)),
);

agree("results that replace their inputs", [floats(9, 65), floats(65, 65)], (op, x, w) => {
  const product = op("MatMul", x, w);
  const normal = op("LayerNormalization", op("Mul", product, product), floats(65));
  const weights = op("Softmax", op("Sub", x, normal));
  return op("Div", op("ReduceMax", weights, [1]), op("Add", weights, 1));
});

agree("a value that is read after the chain that starts from it", [floats(257)], (op, x) => {
  const kept = op("Tanh", x);
  return [op("Sub", op("Exp", op("Neg", kept)), kept), kept];
});

agree("two halves of one tensor", [floats(2, 65)], (op, x) =>
  op("Mul", ...op("Split", op("Exp", x), { num_outputs: 2, results: 2 })),
);

for (const size of [1, 5, 64, 257]) {
  // Flags that are fed stay on the CPU, so these come from floats.
  agree(`logic on ${size} flags`, [floats(size), floats(size), floats(size)], (op, ...values) => {
    const [a, b, c] = values.map((x) => op("Less", x, 0));
    return op("Xor", op("Or", op("And", a, op("Not", b)), c), b);
  });
  agree(`Where on ${size} comparisons`, [floats(size), floats(3, size)], (op, x, y) =>
    op("Where", op("Less", x, y), x, op("Neg", y)),
  );
}
agree(
  "Where takes nothing from the side that it passes over",
  [tensor("bool", [1, 0], [2, 1, 1]), column, row],
  node("Where"),
  { everywhere: true },
);

const casting = (type) => node("Cast", { to: to[type] });
const allHalves = tensor("float16", [...Array(65536).keys()]);
agree("Cast of every float16", [allHalves], casting("float32"), {
  rtol: 0,
  atol: 0,
  everywhere: true,
});
// Ties, the largest float16 and what rounds past it, and subnormal results.
const nearHalves = bothSigns([1 + 2 ** -11, 1 + 3 * 2 ** -11, 65504, 65519, 65520, 6e-5, 1e-6]);
agree(
  "Cast to float16 rounds to even",
  [tensor("float32", [...wholeRange.data, ...nearHalves, 2 ** -24, 2 ** -25, 1.5 * 2 ** -24])],
  casting("float16"),
  { rtol: 0, atol: 0, everywhere: true },
);
agree("Cast to bool", [wholeRange], casting("bool"), { everywhere: true });

for (const [type, low, high] of [
  ["uint8", 0, 256],
  ["int8", -128, 128],
  ["bool", 0, 2],
  ["int32", -1e9, 1e9],
]) {
  for (const size of [7, 65]) {
    const exact = { compare: sameBits };
    agree(`Cast of ${size} ${type}`, [uniform(type, [size], low, high)], casting("float32"), exact);
    if (type === "bool") continue;
    const x = uniform("float32", [size], low, high - 1);
    agree(`Cast of ${size} floats to ${type}`, [x], casting(type), exact);
  }
}

agree(
  "arithmetic in float16",
  [uniform("float16", [3, 21], 0x3000, 0x4400)],
  (op, x) => op("Mul", op("Sqrt", x), x),
  {
    rtol: 1e-3,
  },
);
agree(
  'arithmetic in float16, at the precision "exact"',
  [uniform("float16", [3, 21], 0x3000, 0x6400)],
  (op, x) => op("Sub", op("Mul", x, x), x),
  { rtol: 0, atol: 0, precision: "exact" },
);
