import assert from "node:assert/strict";
import { after, test } from "node:test";
import { noise } from "../models/inputs.mjs";
import { assertClose, error, plain, startEngine } from "../support/engine.mjs";
import { tinyLlama } from "../support/tiny_llama.mjs";

const engine = await startEngine();
after(() => engine.dispose());

/** Holds the gradient of sum(weights * f(x)) to central differences. */
function checkDifferences(start, f) {
  const g = engine.graph();
  const x = g.input("x", { shape: start.shape.map(() => null) });
  const y = f(g, x);
  const forward = g.build({ y });
  const { shape } = forward.run({ x: start }).y;
  const weights = noise(...shape);
  const [dx] = g.gradients(y, [x], { dy: g.constant(weights) });
  const at = (i, step) => {
    const data = start.data.with(i, start.data[i] + step);
    const result = forward.run({ x: { shape: start.shape, data } }).y.data;
    return result.reduce((sum, value, k) => sum + value * weights.data[k], 0);
  };
  const step = 2 ** -9;
  const expected = Array.from(start.data, (_, i) => (at(i, step) - at(i, -step)) / (2 * step));
  assert.ok(expected.some((slope) => Math.abs(slope) > 0.01));
  assertClose(g.build({ dx }).run({ x: start }).dx.data, expected, 1e-3, 2e-4);
}

const tensor = (shape, ...values) => ({ shape, data: Float32Array.from(values) });
const chances = tensor([2, 3], 0.1, 0.8, 0.5, 0.3, 0.7, 0.9);

for (const mode of ["sum", "average", "sqrt", "first", "last", "max"]) {
  test(`sequence pooling by ${mode} has the gradient of its differences`, () => {
    checkDifferences(noise(6, 3), (g, x) =>
      g.sequencePool(x, g.constant(Int32Array.of(0, 0, 4, 5, 6, 6)), { mode }),
    );
  });
}

for (const loss of ["meanSquaredError", "sigmoidCrossEntropy", "binaryCrossEntropy"]) {
  test(`${loss} has the gradient of its differences, on either side`, () => {
    const other = tensor([2, 3], 0.6, 0.2, 0.9, 0.4, 0.1, 0.35);
    for (const reduction of ["mean", "sum", "none"]) {
      checkDifferences(chances, (g, x) => g[loss](x, g.constant(other), { reduction }));
      checkDifferences(chances, (g, x) => g[loss](g.constant(other), x, { reduction }));
    }
  });

  test(`${loss} does not broadcast`, () => {
    const g = engine.graph();
    const x = g.input("x", { shape: ["batch", 1] });
    assert.throws(() => g[loss](x, g.constant([0, 1])), error("badShape"));
    const model = g.build({ y: g[loss](x, g.input("t")) });
    assert.throws(
      () => model.run({ x: [[0.5], [0.5]], t: [0, 1] }),
      error("badShape", /targets must have rank 2/),
    );
  });
}

test("the losses have the values of their definitions, at the extremes too", () => {
  const of = (loss, x, targets) => {
    const g = engine.graph();
    return g
      .build({ y: g[loss](g.input("x"), g.input("t"), { reduction: "none" }) })
      .run({ x, t: targets }).y.data;
  };
  assertClose(of("meanSquaredError", [1, -2], [3, 1]), [4, 9]);
  assertClose(
    of("sigmoidCrossEntropy", [0, 30, 200, -200], [0.5, 1, 0, 0]),
    [Math.LN2, Math.exp(-30), 200, 0],
    1e-5,
    1e-30,
  );
  assertClose(of("binaryCrossEntropy", [0.25, 0, 1], [1, 1, 1]), [Math.log(4), 12 * Math.LN10, 0]);
  assert.throws(() => of("binaryCrossEntropy", [0.5, 2.5], [1, 1]), error("badLabel", /element 1/));
  assert.throws(() => of("sigmoidCrossEntropy", [0.5], [-1]), error("badLabel", /from 0 to 1/));
});

test("gradients are values of the graph, with the shapes of their xs", () => {
  const g = engine.graph();
  const x = g.input("x", { shape: ["batch", 2] });
  const w = g.parameter("w", { shape: [2], data: [3, 4] });
  const unused = g.parameter("unused", { shape: [3], init: "ones" });
  const product = g.mul(x, w);
  const y = g.add(g.mul(product, g.stopGradient(product)), g.dropout(x));
  const [dx, dw, dUnused, dProduct] = g.gradients(y, [x, w, unused, product]);
  assert.deepEqual([dx.shape, dw.shape], [["batch", 2], [2]]);
  const [ddw] = g.gradients(g.gradients(g.mul(g.mul(w, w), w), [w])[0], [w]);
  const results = g.build({ dx, dw, dUnused, dProduct, ddw }).run({ x: [[1, 2]] });
  assert.deepEqual(Object.values(results).map(plain), [
    ["float32", [1, 2], [10, 33]],
    ["float32", [2], [3, 16]],
    ["float32", [3], [0, 0, 0]],
    ["float32", [1, 2], [3, 8]],
    ["float32", [2], [18, 24]],
  ]);
});

test("sizes of one name may differ, and still get the right gradient", () => {
  const g = engine.graph();
  const [a, b] = ["a", "b"].map((name) => g.input(name, { shape: ["n", "n"] }));
  const [da, db] = g.gradients(g.mul(a, b), [a, b]);
  const results = g.build({ da, db }).run({ a: [[1], [2]], b: [[3, 4, 5]] });
  assert.deepEqual(
    [[...results.da.data], [...results.db.data]],
    [
      [12, 12],
      [3, 3, 3],
    ],
  );
});

test("half floats and float64 have gradients", () => {
  const g = engine.graph();
  const x = g.input("x", { shape: [2] });
  const square = (type) => g.cast(g.reduceSum(g.pow(g.cast(x, type), 2)), "float32");
  const [dx] = g.gradients(g.add(square("float16"), square("float64")), [x]);
  assert.deepEqual([...g.build({ dx }).run({ x: [1.5, -3] }).dx.data], [6, -12]);
});

test("a gradient that cannot be had throws, and leaves the graph usable", () => {
  const g = engine.graph();
  const x = g.input("x", { shape: [2, 2] });
  const y = g.op("Det", [g.exp(x)]);
  assert.throws(() => g.gradients(y, [x]), error("unsupported", /Det node "#2" has no gradient/));
  assert.throws(() => g.gradients(y, x), error("badInput", /array/));
  assert.throws(
    () => g.gradients(y, [engine.graph().input("x")]),
    error("badInput", /another graph/),
  );
  assert.throws(() => g.gradients(y, [g.cast(x, "int32")]), error("badType", /int32/));
  assert.throws(() => g.gradients(x, [x], { dy: g.constant([1, 2]) }), error("badShape"));
  assert.throws(() => g.gradients(x, [x], { dy: g.cast(x, "float64") }), error("badType", /dy/));
  const [dx] = g.gradients(g.mul(g.reduceSum(x), g.op("Det", [g.stopGradient(x)])), [x]);
  assertClose(g.build({ dx }).run({ x: [2, 0, 0, 3] }).dx.data, [6, 6, 6, 6]);
});

test("a parameter starts with the spread of its kind, and repeats for its seed", () => {
  const start = (name, options) => {
    const g = engine.graph();
    return g.build({ w: g.parameter(name, options) }).run({}).w.data;
  };
  for (const [init, shape, variance, deviation] of [
    ["lecun", [400, 100], 1 / 400],
    ["glorot", [400, 100], 2 / 500],
    ["he", [200, 20, 3, 3], 2 / 180],
    ["normal", [40000], 9, 3],
  ]) {
    const data = start("w", { shape, init, deviation });
    assertClose([data.reduce((sum, x) => sum + x * x, 0) / data.length], [variance], 0.03);
  }
  const options = { shape: [4], init: "he" };
  assert.deepEqual(start("a", { ...options, seed: 1 }), start("b", { ...options, seed: 1 }));
  assert.notDeepEqual(start("a", { ...options, seed: 1 }), start("a", { ...options, seed: 2 }));
  assert.notDeepEqual(start("a", options), start("b", options));
});

test("a parameter that cannot be made says why", () => {
  const g = engine.graph();
  g.input("x");
  const shape = [2];
  assert.throws(() => g.parameter("x", { shape, init: "ones" }), error("badInput", /exists/));
  assert.throws(() => g.parameter("w", { shape }), error("badAttribute", /init or data/));
  assert.throws(
    () => g.parameter("w", { shape, init: "xavier" }),
    error("badAttribute", /"glorot"/),
  );
  assert.throws(
    () => g.parameter("w", { shape, init: "he", data: [1, 2] }),
    error("badAttribute", /"data"/),
  );
  assert.throws(
    () => g.parameter("w", { shape, init: "he", seed: 0.5 }),
    error("badAttribute", /seed/),
  );
  assert.throws(
    () => g.parameter("w", { shape, init: "he", deviation: 1 }),
    error("badAttribute", /normal/),
  );
  assert.throws(() => g.parameter("w", { shape: ["n"], init: "he" }), error("badShape"));
  assert.throws(() => g.parameter("w", { shape, data: [1] }), error("badShape"));
  assert.throws(() => g.value("w"), error("badInput", /no value named "w"/));
  assert.deepEqual(g.parameters, []);
});

test("a gradient does not rely on sizes that only looked fixed", () => {
  const g = engine.graph();
  const audio = g.input("audio", { shape: [1, "t"] });
  const list = (...values) => g.constant(Int32Array.from(values));
  const rest = g.op("Slice", [audio, list(600000), list(2 ** 31 - 1), list(1)]);
  assert.deepEqual(rest.shape, [1, null]);
  const w = g.parameter("w", [1]);
  const [dw] = g.gradients(g.reduceSum(g.mul(rest, w)), [w]);
  assert.equal(g.build({ dw }).run({ audio: new Float32Array(600003).fill(2) }).dw.data[0], 6);

  const [x, filters, bias] = [[1, 2, 6], ["m", "c", 2], ["o"]].map((shape, i) =>
    g.input(`x${i}`, { shape }),
  );
  const y = g.op("Conv", [x, filters, bias]);
  assert.equal(y.shape[1], null);
  const [db] = g.gradients(g.reduceMean(y), [bias]);
  assert.deepEqual(
    plain(g.build({ db }).run({ x0: noise(1, 2, 6), x1: noise(1, 2, 2), x2: [0] }).db),
    ["float32", [1], [1]],
  );
});

test("a decoder in float16 has the gradients of one in float32, however small they are", () => {
  const tiny = 2 ** -30;
  const gradients = (options) => {
    const { bytes, feeds } = tinyLlama(options);
    const g = engine.graph(bytes);
    const adapters = g.lora({ rank: 2 });
    const logits = g.cast(g.value("logits"), "float32");
    const loss = g.mul(g.reduceSum(g.mul(logits, logits)), tiny);
    const outputs = Object.fromEntries(g.gradients(loss, adapters).map((dx, i) => [`d${i}`, dx]));
    const found = Object.values(g.build(outputs).run(feeds([5, 80, 7, 9], [1, 2, 200, 4])));
    return found.flatMap(({ data }) => Array.from(data, (value) => value / tiny));
  };
  for (const form of [{}, { rotatesInAttention: true, isPacked: true }]) {
    const expected = gradients(form);
    const largest = Math.max(...expected);
    assert.ok(largest > 1);
    assertClose(gradients({ ...form, type: "float16" }), expected, 0, 2e-3 * largest);
  }
});
