import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { assertClose, error, plain, startEngine } from "../support/engine.mjs";

const engine = await startEngine();

test("the example prints its probabilities and loss", () => {
  const example = fileURLToPath(new URL("../../examples/graph.mjs", import.meta.url));
  assert.equal(
    execFileSync(process.execPath, [example], { encoding: "utf8" }),
    "first point: 0.879 0.013 0.108\nloss: 0.1587\n",
  );
});

test("a built model has the inputs that it needs, and the graph stays usable", () => {
  const g = engine.graph();
  const x = g.input("x", { type: "float32", shape: ["batch", 2] });
  const labels = g.input("labels", { type: "int32", shape: ["batch"] });
  const logits = g.matmul(
    x,
    g.constant([
      [1, 0, 0],
      [0, 1, 0],
    ]),
  );
  const first = g.build({ logits });
  assert.deepEqual(first.inputs, [{ name: "x", type: "float32", shape: ["batch", 2] }]);
  assert.deepEqual(first.outputs, [{ name: "logits", type: "float32", shape: ["batch", 3] }]);
  const second = g.build({ loss: g.softmaxCrossEntropy(logits, labels), x });
  g.dispose();
  assert.deepEqual(plain(first.run({ x: [3, 4] }).logits), ["float32", [1, 3], [3, 4, 0]]);
  assertClose(second.run({ x: [0, 0], labels: [1] }).loss.data, [Math.log(3)]);
  assert.throws(() => g.relu(x), error("disposed"));
});

test("what cannot fit throws on its own line, and adds nothing", () => {
  const g = engine.graph();
  const x = g.input("x", { shape: ["batch", 784] });
  const ids = g.input("ids", { type: "int32", shape: ["batch", 3] });
  const zeros = (...shape) =>
    g.constant({ shape, data: new Float32Array(shape.reduce((a, b) => a * b)) });
  assert.throws(
    () => g.matmul(x, zeros(100, 10)),
    error("badShape", /MatMul node.*\[batch, 784\], float32\[100, 10\].*784 and 100/),
  );
  assert.throws(() => g.add(x, zeros(5)), error("badShape", /784 and 5/));
  assert.throws(() => g.softmaxCrossEntropy(x, ids), error("badShape", /labels must have rank 1/));
  assert.throws(() => g.concat([x, zeros(2, 3)], 0), error("badShape"));
  assert.throws(() => g.reshape(zeros(2, 3), [4]), error("badShape"));
  assert.throws(
    () => g.conv2d(g.input("image", { shape: [null, 3, "h", "w"] }), zeros(8, 4, 3, 3)),
    error("badShape", /4 input channels/),
  );
  assert.throws(() => g.softmax(x, { axis: 2 }), error("badAxis"));
  assert.throws(() => g.add(x, ids), error("badType", /float32.*int32/));
  assert.throws(() => g.softmax(ids), error("badType", /int32/));
  assert.throws(() => g.mul(ids, 0.5), error("badType", /0.5/));
  assert.throws(() => g.op("Frobnicate", [x]), error("unsupported", /Frobnicate/));
  assert.throws(() => g.op("fourlane.Pack", [x]), error("unsupported"));
  assert.throws(() => g.op("Relu", [x], { alpha: 1 }), error("unsupported", /alpha/));
  assert.throws(() => g.op("Add", [x]), error("badInput", /input 1 is missing/));
  assert.throws(() => g.reduceSum(x, { axis: 1 }), error("badAttribute", /"axis".*axes/));
  assert.throws(() => g.relu(engine.graph().input("x")), error("badInput", /another graph/));
  assert.throws(() => g.relu([1]), error("badInput", /an Array/));
  assert.throws(() => g.input("x"), error("badInput", /exists already/));
  assert.throws(() => g.input("y", { shape: [-1] }), error("badShape"));
  assert.throws(() => g.build({}), error("badInput"));
  assert.throws(() => g.build(x), error("badInput", /names each output/));
  assert.deepEqual(
    plain(g.build({ y: g.reduceSum(x) }).run({ x: new Float32Array(784).fill(1) }).y),
    ["float32", [], [784]],
  );
});

test("what fits for some free sizes is accepted, and checked by the run", () => {
  const g = engine.graph();
  const x = g.input("x", { shape: ["n", "m"] });
  const five = g.constant({ shape: [5, 3], data: new Float32Array(15) });
  assert.deepEqual(g.transpose(x).shape, ["m", "n"]);
  assert.deepEqual(g.add(g.input("row", { shape: ["n", 3] }), five).shape, [5, 3]);
  assert.deepEqual(
    g.op("Slice", [x, g.constant(Int32Array.of(0)), g.constant(Int32Array.of(5))]).shape,
    [null, "m"],
  );
  assert.equal(g.relu(g.input("any")).shape, null);
  g.reshape(x, [7, 11]);
  g.concat([x, five], 1);
  const model = g.build({ y: g.matmul(x, five) });
  assert.deepEqual(model.run({ x: [[1, 2, 3, 4, 5]] }).y.shape, [1, 3]);
  assert.throws(() => model.run({ x: [[1, 2]] }), error("badShape", /2 and 5/));
});

test("op takes every kind of attribute, skipped inputs and several outputs", () => {
  const g = engine.graph();
  const x = g.constant([-2, 4]);
  const [first, second] = g.op("Split", [x], {}, { outputs: 2 });
  const results = g
    .build({
      first,
      second,
      leaky: g.op("LeakyRelu", [x], { alpha: 2 }),
      clipped: g.op("Clip", [x, null, g.constant(1)]),
      filled: g.op("ConstantOfShape", [g.op("Shape", [x])], { value: { type: "int8", data: [7] } }),
      padded: g.op("Pad", [x], { pads: [1, 0], mode: "edge" }),
    })
    .run({});
  assert.deepEqual(
    Object.values(results).map(({ data }) => [...data]),
    [[-2], [4], [-4, 4], [-2, 1], [7, 7], [-2, -2, 4]],
  );
});

test("a constant is a copy", () => {
  const g = engine.graph();
  const data = Float32Array.of(1);
  const y = g.constant(data);
  data[0] = 2;
  assert.equal(g.build({ y }).run({}).y.data[0], 1);
});

test("a size is reported as fixed only if it is so at any length", () => {
  const g = engine.graph();
  const ones = (...shape) =>
    g.constant({ shape, data: new Float32Array(shape.reduce((a, b) => a * b)).fill(1) });
  const rows = g.input("rows", { shape: ["t", 4] });
  const audio = g.input("audio", { shape: [1, 1, 1, "t"] });
  const image = g.input("image", { shape: [1, 1, "h", "w"] });
  assert.deepEqual(g.slice(rows, [300, 0], [10, 4]).shape, [null, 4]);
  assert.deepEqual(g.slice(rows, [0, 0], [512, 4]).shape, [null, 4]);
  assert.deepEqual(g.split(rows, 200)[0].shape, [null, 4]);
  assert.deepEqual(g.conv2d(audio, ones(2, 1, 1, 3), { strides: [1, 256] }).shape, [1, 2, 1, null]);
  assert.deepEqual(g.resample2d(image, { scales: [1 / 256, 1 / 256] }).shape, [1, 1, null, null]);
  assert.deepEqual(g.reshape(rows, [2, 2]).shape, [2, 2]);
  assert.deepEqual(g.matmul(g.input("free", { shape: ["b", "k"] }), ones(5, 10)).shape, ["b", 10]);
  assert.deepEqual(g.concat([image, ones(1, 2, 30, 40)], 1).shape, [1, 3, 30, 40]);
});

test("options may be null, and a constant may use WebNN's dataType", () => {
  const g = engine.graph();
  const x = g.constant({ dataType: "int32", data: [1, 2] });
  assert.deepEqual(plain(g.build({ y: g.reduceSum(x, { axes: null }) }).run({}).y), [
    "int32",
    [],
    [3],
  ]);
  assert.throws(() => g.slice(x, [0], [1], { strides: 2 }), error("badAttribute", /strides/));
  assert.equal(g.split(x, 2, { axis: 0n }).length, 2);
});

test("sizes that fit only together do not look fixed", () => {
  const g = engine.graph();
  const free = (name) => g.input(name, { shape: [null, null, null] });
  const scores = g.add(free("scores"), g.constant({ shape: [4, 6], data: new Float32Array(24) }));
  assert.equal(g.matmul(scores, free("values")).shape[0], null);
  const named = g.input("named", { shape: ["batch", "length", 3] });
  // A batch of 1 broadcasts to the other's size, so the sum's is not "batch".
  assert.deepEqual(g.add(free("other"), named).shape, [null, null, 3]);
});
