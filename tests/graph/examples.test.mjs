// Methods on one small input, whose results are easy to follow.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertClose, error, startEngine } from "../support/engine.mjs";

const engine = await startEngine();
const values = [-1.5, 0.5, 2, 4];

/** Applies `method` to x = `values` as [2, 2]. `c` makes a constant. */
function check(method, shape, expected) {
  const g = engine.graph();
  const x = g.input("x", { shape: [2, 2] });
  const y = method(g, x, (data, ...sizes) =>
    g.constant(sizes.length > 0 ? { shape: sizes, data } : data),
  );
  assert.deepEqual(y.shape, shape, String(method));
  const result = g.build({ y, x }).run({ x: values }).y;
  assert.deepEqual(result.shape, shape);
  assert.doesNotThrow(() => assertClose(result.data, expected, 1e-5, 1e-6), String(method));
}

const each = (method, formula) => check(method, [2, 2], values.map(formula));

test("functions of one element", () => {
  for (const name of ["abs", "sign", "ceil", "floor", "sqrt", "exp", "log", "tanh"])
    each((g, x) => g[name](x), Math[name]);
  const formulas = {
    identity: (v) => v,
    neg: (v) => -v,
    reciprocal: (v) => 1 / v,
    relu: (v) => Math.max(v, 0),
    sigmoid: (v) => 1 / (1 + Math.exp(-v)),
    softplus: (v) => Math.log1p(Math.exp(v)),
    hardSwish: (v) => (v * Math.min(v + 3, 6)) / 6,
    hardSigmoid: (v) => Math.min(0.2 * v + 0.5, 1),
    leakyRelu: (v) => (v < 0 ? v / 100 : v),
    roundEven: (_, i) => [-2, 0, 2, 4][i],
    erf: (_, i) => [-0.9661051, 0.5204999, 0.9953223, 1][i],
    gelu: (_, i) => [-0.1002108, 0.3457312, 1.9544997, 3.9998733][i],
  };
  for (const [name, formula] of Object.entries(formulas)) each((g, x) => g[name](x), formula);
  each(
    (g, x) => g.linear(x, { alpha: 2, beta: 1 }),
    (v) => 2 * v + 1,
  );
  each(
    (g, x) => g.clamp(x, { maxValue: 1 }),
    (v) => Math.min(v, 1),
  );
  each((g, x) => g.cast(x, "int64"), Math.trunc);
  each(
    (g, x) => g.isNaN(g.sqrt(x)),
    (v) => v < 0,
  );
  const zero = Uint8Array.of(1);
  each(
    (g, x, c) => g.dequantizeLinear(g.quantizeLinear(x, c(0.5), c(zero)), c(0.5), c(zero)),
    (v) => Math.max(v, -0.5),
  );
});

test("functions of two, with a number on either side", () => {
  const formulas = {
    add: (a, b) => a + b,
    sub: (a, b) => a - b,
    mul: (a, b) => a * b,
    div: (a, b) => a / b,
    pow: (a, b) => a ** b,
    max: Math.max,
    min: Math.min,
    equal: (a, b) => a === b,
    notEqual: (a, b) => a !== b,
    greater: (a, b) => a > b,
    greaterOrEqual: (a, b) => a >= b,
    lesser: (a, b) => a < b,
    lesserOrEqual: (a, b) => a <= b,
  };
  for (const [name, formula] of Object.entries(formulas)) {
    each(
      (g, x) => g[name](x, 2),
      (v) => formula(v, 2),
    );
    each(
      (g, x) => g[name](2, x),
      (v) => formula(2, v),
    );
  }
  each(
    (g, x) => g.prelu(x, 2),
    (v) => (v < 0 ? 2 * v : v),
  );
  each(
    (g, x) => g.where(g.greater(x, 1), x, 0),
    (v) => (v > 1 ? v : 0),
  );
  each(
    (g, x) => g.logicalAnd(g.greater(x, 0), g.lesser(x, 3)),
    (v) => v > 0 && v < 3,
  );
  each(
    (g, x) => g.logicalOr(g.lesser(x, 0), g.greater(x, 3)),
    (v) => v < 0 || v > 3,
  );
  each(
    (g, x) => g.logicalXor(g.greater(x, 0), g.greater(x, 3)),
    (v) => v > 0 && v <= 3,
  );
});

test("reductions and movement", () => {
  check((g, x) => g.reduceSum(x), [], [5]);
  check((g, x) => g.reduceSum(x, { axes: [] }), [2, 2], values);
  check((g, x) => g.reduceMean(x, { axes: [1], keepDimensions: true }), [2, 1], [-0.5, 3]);
  check((g, x) => g.reduceProduct(x, { axes: [0] }), [2], [-3, 2]);
  check((g, x) => g.reduceMax(x), [], [4]);
  check((g, x) => g.reduceMin(x), [], [-1.5]);
  check((g, x) => g.reshape(x, [-1, 1]), [4, 1], values);
  check((g, x) => g.transpose(x), [2, 2], [-1.5, 2, 0.5, 4]);
  check((g, x) => g.concat(g.split(x, 2).reverse(), 1), [1, 4], [2, 4, -1.5, 0.5]);
  check((g, x) => g.split(x, [0, 2], { axis: 1 })[1], [2, 2], values);
  check((g, x) => g.slice(x, [1, 0], [1, 2], { strides: [1, 2] }), [1, 1], [2]);
  check((g, x) => g.expand(x, [2, 2, 2]), [2, 2, 2], [...values, ...values]);
  check((g, x) => g.tile(x, [2, 1]), [4, 2], [...values, ...values]);
  check((g, x) => g.pad(x, [0, 1], [0, 0], { value: 9 }), [2, 3], [9, -1.5, 0.5, 9, 2, 4]);
  check((g, x) => g.pad(x, [1, 0], [0, 0], { mode: "reflection" }), [3, 2], [2, 4, ...values]);
  check((g, x, c) => g.gather(x, c(Int32Array.of(1)), { axis: 1 }), [2, 1], [0.5, 4]);
  check((g, x, c) => g.gatherElements(x, c(Int32Array.of(1, 0), 1, 2)), [1, 2], [2, 0.5]);
  check((g, x, c) => g.gatherND(x, c(Int32Array.of(1, 0), 1, 2)), [1], [2]);
});

test("products, windows and normalizations", () => {
  const image = (g, x) => g.reshape(x, [1, 1, 2, 2]);
  check(
    (g, x, c) => g.gemm(x, c([[1, 2]]), { aTranspose: true, bTranspose: true, alpha: 2, c: c(1) }),
    [2, 1],
    [6, 18],
  );
  check(
    (g, x, c) =>
      g.conv2d(image(g, x), c([1, 2], 1, 1, 1, 2), { padding: [0, 1, 0, 0], bias: c([1]) }),
    [1, 1, 3, 1],
    [0.5, 11, 1],
  );
  check(
    (g, x, c) =>
      g.conv2d(image(g, x), c([1, 2], 1, 1, 2, 1), { inputLayout: "nhwc", filterLayout: "hwio" }),
    [1, 1, 2, 1],
    [-0.5, 10],
  );
  check(
    (g, x, c) => g.convTranspose2d(image(g, x), c([1], 1, 1, 1, 1), { strides: [1, 2] }),
    [1, 1, 2, 3],
    [-1.5, 0, 0.5, 2, 0, 4],
  );
  check((g, x) => g.averagePool2d(image(g, x)), [1, 1, 1, 1], [1.25]);
  check((g, x) => g.maxPool2d(image(g, x), { windowDimensions: [2, 1] }), [1, 1, 1, 2], [2, 4]);
  check((g, x) => g.averagePool2d(image(g, x), { layout: "nhwc" }), [1, 1, 1, 2], [0.25, 2.25]);
  check(
    (g, x) => g.resample2d(image(g, x), { sizes: [1, 1], mode: "linear" }),
    [1, 1, 1, 1],
    [1.25],
  );
  check(
    (g, x) => g.resample2d(image(g, x), { scales: [2, 1] }),
    [1, 1, 4, 2],
    [-1.5, 0.5, -1.5, 0.5, 2, 4, 2, 4],
  );
  check(
    (g, x, c) =>
      g.batchNormalization(x, c([0, 1]), c([1, 4]), { axis: 0, epsilon: 0, bias: c([1, 0]) }),
    [2, 2],
    [-0.5, 1.5, 0.5, 1.5],
  );
  check((g, x) => g.layerNormalization(x, { epsilon: 0 }), [2, 2], [-1, 1, -1, 1]);
  check(
    (g, x, c) => g.layerNormalization(x, { axes: [0], epsilon: 0, scale: c([1, 2]) }),
    [2, 2],
    [-1, -1, 2, 2],
  );
});

test("batchNormalization makes no more channels than x has", () => {
  const g = engine.graph();
  const x = g.input("x", { shape: ["batch", 1, 3] });
  const [one, two] = [g.constant([1]), g.constant([1, 2])];
  assert.deepEqual(g.batchNormalization(x, one, one).shape, x.shape);
  for (const [mean, options] of [[two], [one, { scale: two }], [one, { bias: two }]])
    assert.throws(
      () => g.batchNormalization(x, mean, one, options),
      error("badShape", /1 channel/),
    );
});
