// The shape that each method of a graph reports, held to that of a run.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startEngine } from "../support/engine.mjs";

const engine = await startEngine();

/** Stands for the batch size in the shape of an input. */
const N = "batch";

/**
 * A graph whose batch is declared as `declared` and fed as `size`, with makers of its operands:
 * `x` declares a float32 input, `typed` one of another type, and `c` makes a constant.
 */
function startGraph(declared, size) {
  const g = engine.graph();
  const feeds = {};
  const filled = (shape, value) => Array(shape.reduce((a, b) => a * b, 1)).fill(value);
  const typed = (type, sizes, data) => {
    const name = `input${Object.keys(feeds).length}`;
    const shape = sizes.map((each) => (each === N ? size : each));
    feeds[name] = { type, shape, data: data ?? filled(shape, type === "float32" ? 0.5 : 0) };
    return g.input(name, { type, shape: sizes.map((each) => (each === N ? declared : each)) });
  };
  return {
    g,
    feeds,
    typed,
    x: (...sizes) => typed("float32", sizes),
    c: (...shape) => g.constant({ shape, data: filled(shape, 0.5) }),
    labels: (...sizes) => typed("int32", sizes),
    /** Two sequences, which have all rows of the batch between them. */
    offsets: () => typed("int32", [3], [0, 2, size]),
  };
}

/** The same cases for each of these methods, whose names have spaces between them. */
const each = (names, cases) => Object.fromEntries(names.split(" ").map((name) => [name, cases]));

/** A case for each object of options, with the same operands. */
const withOptions = (operands, ...choices) =>
  choices.map((options) => (make) => [...operands(make), options]);

const rows = ({ x }) => [x(N, 3, 4)];
const twoRows = ({ x }) => [x(N, 3, 4), x(N, 3, 4)];
const images = ({ x }) => [x(N, 4, 9, 6)];
const alongAxes = [{}, { axis: 1 }, { axis: 1, flatten: true }];
const reductions = [{}, { reduction: "sum" }, { reduction: "none" }];
const modes = ["sum", "average", "sqrt", "first", "last"];
const windows = [{}, { padding: [1, 0, 2, 1] }, { strides: [2, 3] }, { dilations: [2, 1] }];

// Each case gives the arguments of one call.
const cases = {
  input: [() => ["extra", { shape: [2, 3] }], () => ["extra", { dataType: "int32", shape: [] }]],
  constant: [() => [[[1, 2, 3]]], () => [7]],
  parameter: [
    () => ["w", [[1, 2]]],
    () => ["w", { shape: [3, 2], init: "normal", seed: 1, deviation: 2 }],
  ],
  value: [({ x }) => x(N, 3) && ["input0"]],
  lora: [({ g, x, c }) => g.matmul(x(N, 3), c(3, 4)) && [{ rank: 2 }]],
  gradients: [
    ({ g, x, c }) => {
      const [a, b, bias, unused] = [x(N, 3), c(3, 4), x(4), x(N, 2)];
      return [g.gemm(a, b, { c: bias }), [a, b, bias, unused]];
    },
    ({ g, x }) => {
      const a = x(N, 3);
      return [g.identity(a), [a], { dy: x(N, 3) }];
    },
  ],
  // tests/api/graph_shapes_test.cpp has every operator that is decomposed.
  op: [
    ({ g, x }) => ["Reshape", [x(N, 12), g.op("Shape", [x(N, 3, 4)])]],
    ({ x }) => ["LRN", [x(N, 3, 4)], { size: 3 }],
    ({ x }) => ["Dropout", [x(N, 3)], {}, { outputs: 2 }],
  ],

  ...each(
    "abs ceil cos erf exp floor gelu hardSwish identity isInfinite isNaN log neg reciprocal relu " +
      "roundEven sigmoid sign sin softplus softsign sqrt stopGradient tan tanh",
    [rows],
  ),
  ...each(
    "add sub mul div max min pow prelu equal notEqual greater greaterOrEqual lesser lesserOrEqual",
    [twoRows, ({ x }) => [x(N, 3, 4), x(3, 1)], ({ x }) => [x(N, 3), 2]],
  ),
  ...each("logicalAnd logicalOr logicalXor", [
    ({ typed }) => [typed("bool", [N, 1]), typed("bool", [3])],
  ]),
  logicalNot: [({ typed }) => [typed("bool", [N, 3])]],
  where: [({ typed, x }) => [typed("bool", [N, 1, 1]), x(3, 1), x(4)]],
  ...each("hardSigmoid linear", withOptions(rows, {}, { alpha: 2, beta: 1 })),
  ...each("elu leakyRelu", withOptions(rows, {}, { alpha: 2 })),
  selu: withOptions(rows, {}, { alpha: 2, gamma: 3 }),
  seluGrad: withOptions(twoRows, {}, { alpha: 2, gamma: 3 }),
  clamp: withOptions(rows, {}, { minValue: 0 }, { minValue: 0, maxValue: 1 }),
  dropout: withOptions(rows, {}, { ratio: 0.1, seed: 2 }),
  cast: withOptions(rows, "int64", "float16"),
  quantizeLinear: [
    ({ x, c }) => [x(N, 3), c()],
    ({ x, typed }) => [x(N, 3), x(1), typed("int8", [1])],
  ],
  dequantizeLinear: [
    ({ typed, c }) => [typed("uint8", [N, 3]), c()],
    ({ x, typed }) => [typed("int8", [N, 3]), x(1), typed("int8", [1])],
  ],

  ...each(
    "reduceSum reduceMean reduceProduct reduceMax reduceMin reduceL1 reduceL2 reduceLogSum " +
      "reduceLogSumExp reduceSumSquare",
    withOptions(rows, {}, { axes: [] }, { axes: [1] }, { axes: [0, -1], keepDimensions: true }),
  ),
  ...each("argMin argMax cumulativeSum", withOptions(rows, 0, 2)),
  reverse: withOptions(rows, {}, { axes: [0] }, { axes: [] }),
  triangular: withOptions(rows, {}, { upper: false, diagonal: 1 }),
  reshape: withOptions(rows, [-1, 4, 3], [3, -1]),
  transpose: withOptions(rows, {}, { permutation: [1, 0, 2] }),
  concat: [0, 1].map((axis) => (make) => [twoRows(make), axis]),
  split: [
    ({ x }) => [x(N, 6), 2, { axis: 1 }],
    ({ x }) => [x(N, 6), [1, 5], { axis: -1 }],
    ({ x }) => [x(6, N), 3],
  ],
  slice: [({ x }) => [x(4, 9), [1, 2], [2, 7], { strides: [1, 3] }]],
  expand: withOptions(rows, [2, 1, 1, 4]),
  tile: withOptions(rows, [1, 2, 3], [2, 1, 1]),
  pad: withOptions(
    ({ x }) => [x(N, 3, 4), [0, 1, 2], [1, 0, 2]],
    {},
    { value: 2 },
    { mode: "edge" },
    { mode: "reflection" },
  ),
  gather: withOptions(({ x, labels }) => [x(8, 4), labels(N, 3)], {}, { axis: 1 }),
  gatherElements: withOptions(({ x, labels }) => [x(N, 4), labels(N, 4)], {}, { axis: 1 }),
  gatherND: [({ x, labels }) => [x(8, 4, 3), labels(N, 2)]],
  scatterElements: [({ x, labels }) => [x(N, 4), labels(N, 2), x(N, 2), { axis: 1 }]],
  scatterND: [({ x, labels }) => [x(N, 4), labels(2, 1), x(2, 4)]],

  matmul: [({ x }) => [x(N, 3, 4), x(4, 2)], ({ x }) => [x(N, 1, 3, 4), x(6, 4, 2)]],
  gemm: [
    ({ x }) => [x(N, 3), x(3, 4)],
    ({ x, c }) => [x(N, 3), c(3, 4), { c: c(4) }],
    ({ x, c }) => [x(N, 3), x(3, 4), { c: c(4) }],
    ({ x }) => [x(N, 3), x(3, 4), { c: x(4), alpha: 2, beta: 3 }],
    ({ x }) => [x(N, 3), x(3, 4), { c: x(N, 4) }],
    ({ x }) => [x(N, 3), x(3, 4), { c: x(), beta: 0 }],
    ({ x }) => [x(3, N), x(4, 3), { c: x(N, 1), aTranspose: true, bTranspose: true }],
    ({ labels }) => [labels(N, 3), labels(3, 4), { c: labels(4), alpha: 0.5 }],
  ],
  conv2d: [
    ...withOptions(({ x }) => [x(N, 4, 9, 6), x(8, 4, 3, 2)], ...windows),
    ({ x, c }) => [x(N, 4, 9, 6), c(8, 2, 3, 2), { groups: 2, bias: x(8) }],
    ({ x }) => [x(N, 9, 6, 4), x(3, 2, 4, 8), { inputLayout: "nhwc", filterLayout: "hwio" }],
    ({ x }) => [x(N, 4, 9, 6), x(8, 3, 2, 4), { filterLayout: "ohwi" }],
    ({ x }) => [x(N, 4, 9, 6), x(4, 3, 2, 8), { filterLayout: "ihwo" }],
  ],
  convTranspose2d: [
    ...withOptions(({ x }) => [x(N, 4, 9, 6), x(4, 8, 3, 2)], ...windows, {
      strides: [2, 3],
      outputPadding: [1, 2],
    }),
    ({ x, c }) => [x(N, 4, 9, 6), c(4, 4, 3, 2), { groups: 2, bias: x(8) }],
    ({ x }) => [x(N, 9, 6, 4), x(3, 2, 8, 4), { inputLayout: "nhwc", filterLayout: "hwoi" }],
    ({ x }) => [x(N, 4, 9, 6), x(8, 3, 2, 4), { filterLayout: "ohwi" }],
  ],
  ...each(
    "averagePool2d l2Pool2d maxPool2d",
    withOptions(
      images,
      {},
      { layout: "nhwc" },
      { padding: [1, 1, 1, 1] },
      ...windows.map((window) => ({ ...window, windowDimensions: [2, 3] })),
      { windowDimensions: [2, 3], strides: [2, 2], outputShapeRounding: "ceil", layout: "nhwc" },
    ),
  ),
  resample2d: withOptions(
    images,
    {},
    { scales: [2, 0.5], mode: "linear" },
    { sizes: [3, 8] },
    { sizes: [3, 8], axes: [1, 2] },
  ),
  batchNormalization: [
    ({ x }) => [x(N, 3, 4), x(3), x(3)],
    ({ x, c }) => [x(N, 3, 4), c(4), c(4), { scale: x(4), bias: x(4), axis: 2, epsilon: 1 }],
  ],
  layerNormalization: [
    ...withOptions(rows, {}, { axes: [0], epsilon: 1 }),
    ({ x }) => [x(N, 3, 4), { axes: [1], scale: x(3), bias: x(3) }],
    ({ g, x }) => [g.cast(x(N, 3, 4), "float64")],
  ],
  instanceNormalization: withOptions(images, {}, { layout: "nhwc" }),
  gruCell: [({ x }) => [x(N, 3), x(6, 3), x(6, 2), x(N, 2), 2]],
  lstmCell: [({ x }) => [x(N, 3), x(8, 3), x(8, 2), x(N, 2), x(N, 2), 2]],
  gru: [({ x }) => [x(4, N, 3), x(1, 6, 3), x(1, 6, 2), 4, 2, { returnSequence: true }]],
  lstm: [false, true].map((peeps) => ({ x }) => [
    ...[x(4, N, 3), x(2, 8, 3), x(2, 8, 2), 4, 2],
    { direction: "both", returnSequence: true, peepholeWeight: peeps ? x(2, 6) : undefined },
  ]),

  ...each("softmax logSoftmax", [
    ...withOptions(rows, ...alongAxes, 0),
    ...withOptions(({ g, x }) => [g.cast(x(N, 3, 4), "float64")], ...alongAxes),
  ]),
  softmaxGrad: withOptions(twoRows, ...alongAxes, { from: "output", jacobian: "diagonal" }),
  logSoftmaxGrad: withOptions(twoRows, ...alongAxes, { from: "output" }),
  ...each(
    "quantizedSoftmax quantizedLogSoftmax",
    withOptions(
      ({ typed }) => [typed("uint8", [N, 3, 4])],
      ...alongAxes.map((options) => ({ ...options, inputScale: 0.1 })),
      { inputScale: 0.1, inputZeroPoint: 1, outputScale: 0.5, outputZeroPoint: 2 },
    ),
  ),
  ...each("softmaxCrossEntropy nllLoss", [
    ...withOptions(({ x, labels }) => [x(N, 3, 4), labels(N, 4)], ...reductions),
    ({ x, labels }) => [x(N, 3), labels(N), { weights: x(3), ignoreIndex: 1 }],
    ({ g, x, labels }) => [g.cast(x(N, 3, 4), "float64"), labels(N, 4), { reduction: "none" }],
  ]),
  ...each("softmaxCrossEntropyGrad nllLossGrad", [
    ({ x, labels }) => [x(N, 3), labels(N), x(), { weights: x(3), ignoreIndex: 1 }],
    ({ x, labels }) => [x(N, 3, 4), labels(N, 4), x(N, 4), { reduction: "none" }],
  ]),
  ...each(
    "meanSquaredError sigmoidCrossEntropy binaryCrossEntropy",
    withOptions(twoRows, ...reductions),
  ),
  sequencePool: withOptions(
    ({ x, offsets }) => [x(N, 3), offsets()],
    ...modes.map((mode) => ({ mode })),
    { mode: "max", padValue: 1, withIndex: true },
  ),
  sequencePoolGrad: [
    ...withOptions(
      ({ g, x }) => [x(2, 3), g.constant(Int32Array.of(0, 2, 6))],
      ...modes.map((mode) => ({ mode })),
    ),
    ({ g, x, typed }) => [
      x(1, 2),
      g.constant(Int32Array.of(0, 6)),
      { mode: "max", maxIndex: typed("int32", [1, 2]) },
    ],
  ],
};
cases.softmaxCrossEntropy = [
  ...cases.softmaxCrossEntropy,
  ({ x, labels }) => [x(N, 3, 4), labels(N, 4), { logProb: true }],
];

/** The shapes that a call reports for its results, and those that a run then gives. */
function shapesOf(method, argumentsOf, declared, size) {
  const make = startGraph(declared, size);
  const { g, feeds } = make;
  const result = g[method](...argumentsOf(make));
  const values = "shape" in result ? [result] : Object.values(result);
  const model = g.build(Object.fromEntries(values.map((value, i) => [`y${i}`, value])));
  const fed = model.inputs.map(({ name, type, shape }) => [
    name,
    feeds[name] ?? { type, shape, data: Array(shape.reduce((a, b) => a * b, 1)).fill(0) },
  ]);
  const outputs = Object.values(model.run(Object.fromEntries(fed)));
  model.dispose();
  g.dispose();
  return { reported: values.map(({ shape }) => shape), ran: outputs.map(({ shape }) => shape) };
}

for (const [method, list] of Object.entries(cases)) {
  test(`${method} knows the shape of its result`, () => {
    for (const [index, argumentsOf] of list.entries()) {
      const fixed = shapesOf(method, argumentsOf, 5, 5);
      assert.deepEqual(fixed.reported, fixed.ran, `case ${index}`);

      // Just the sizes that follow the batch are free. They may have lost its name.
      const free = shapesOf(method, argumentsOf, N, 7);
      assert.deepEqual(
        free.reported.map((shape) => shape?.map((size) => size ?? N)),
        free.ran.map((shape, i) =>
          shape.map((size, axis) => (size === fixed.ran[i][axis] ? size : N)),
        ),
        `case ${index}, with a free batch`,
      );
    }
  });
}

test("a size that the data decides is left open, and the others are known", () => {
  const { g, x, offsets } = startGraph(N, 5);
  assert.deepEqual(g.sequencePoolGrad(x(2, 3), offsets(), { mode: "sum" }).shape, [null, 3]);
  // A batch of 1 has no second row.
  assert.deepEqual(g.slice(x(N, 9), [0, 2], [2, 7]).shape, [null, 7]);
});

test("gemm and broadcasting keep the name of the batch", () => {
  const { g, x } = startGraph(N, 5);
  assert.deepEqual(g.add(x(N, 3), x(N, 1)).shape, [N, 3]);
  assert.deepEqual(g.add(x(N, 3), g.input("other", { shape: ["rows", 3] })).shape, [null, 3]);
  assert.deepEqual(g.gemm(x(N, 3), x(3, 4), { c: x(4) }).shape, [N, 4]);
});

test("every method that gives a value has a case", () => {
  const giveNoValue = ["build", "constructor", "dispose", "parameters", "toOnnx", "trainer"];
  const internal =
    "address axesOf checked list node onImages postTensor rankOf reordered scalar sizeOf typeNumber valueAt".split(
      " ",
    );
  const names = new Set();
  let prototype = Object.getPrototypeOf(engine.graph());
  for (; prototype !== Object.prototype; prototype = Object.getPrototypeOf(prototype)) {
    for (const name of Object.getOwnPropertyNames(prototype)) names.add(name);
  }
  assert.deepEqual(
    [...names].filter((name) => !giveNoValue.includes(name) && !internal.includes(name)).sort(),
    Object.keys(cases).sort(),
  );
});
