import assert from "node:assert/strict";
import { test } from "node:test";
import { runInNewContext } from "node:vm";
import { error, plain, startEngine } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const engine = await startEngine();

/** Gives back what the engine received. */
function echo(type, shape) {
  const nodes = [{ op: "Identity", inputs: ["x"], outputs: ["y"] }];
  const model = engine.loadSync(
    writeOnnx({ inputs: { x: [type, shape] }, outputs: { y: [type, shape] }, nodes }),
  );
  return (x) => model.run({ x }).y;
}

const branches = writeOnnx({
  inputs: { a: ["float32", ["batch", null]], b: ["float32"], step: ["float32", []] },
  outputs: { sum: ["float32", ["batch", null]], next: ["float32"] },
  constants: { step: { type: "float32", shape: [], data: Float32Array.of(1) } },
  nodes: [
    { op: "Add", inputs: ["a", "b"], outputs: ["sum"], name: "total" },
    { op: "Add", inputs: ["a", "step"], outputs: ["next"] },
  ],
});

test("a model lists its inputs and outputs", () => {
  const { inputs, outputs } = engine.loadSync(branches);
  assert.deepEqual(inputs, [
    { name: "a", type: "float32", shape: ["batch", null] },
    { name: "b", type: "float32", shape: null },
  ]);
  assert.deepEqual(outputs[1], { name: "next", type: "float32", shape: null });
});

test("inputs are taken as people have them", () => {
  const matrix = echo("float32", ["rows", 2]);
  const expected = ["float32", [2, 2], [1, 2, 3, 4]];
  const forms = [
    { type: "float32", shape: [2, 2], data: Float32Array.of(1, 2, 3, 4) },
    { dims: [2, 2], data: [1, 2, 3, 4] },
    { shape: BigInt64Array.of(2n, 2n), data: Float64Array.of(1, 2, 3, 4) },
    [[1, 2], Float32Array.of(3, 4)],
    Float32Array.of(0, 1, 2, 3, 4, 5).subarray(1, 5),
    runInNewContext("Float32Array.of(1, 2, 3, 4)"),
  ];
  for (const form of forms) assert.deepEqual(plain(matrix(form)), expected);
  assert.deepEqual(plain(matrix([])), ["float32", [0, 2], []]);
  for (const form of [
    7,
    7n,
    [7],
    { shape: [1], data: Int32Array.of(7) },
    { type: "int32", data: [7] },
  ]) {
    assert.deepEqual(echo("int64", [])(form), {
      type: "int64",
      shape: [],
      data: BigInt64Array.of(7n),
    });
  }
  assert.deepEqual(plain(echo("bool", [2])([true, 0])), ["bool", [2], [1, 0]]);
  assert.equal(echo("uint64", [])(2n ** 64n - 1n).data[0], 2n ** 64n - 1n);
});

test("half floats are bit patterns in a Uint16Array, and values in anything else", () => {
  const half = echo("float16", [null]);
  assert.deepEqual(half(Uint16Array.of(0x3c00)).data, Uint16Array.of(0x3c00));
  assert.deepEqual(
    [...half([1, -0, 2049, 2051, 65519, 2 ** -24, 2 ** -25, -Infinity]).data],
    [0x3c00, 0x8000, 0x6800, 0x6802, 0x7bff, 1, 0, 0xfc00],
  );
  assert.deepEqual([...echo("bfloat16", [null])([1, 257, 2 ** -133]).data], [0x3f80, 0x4380, 1]);
  if (globalThis.Float16Array)
    assert.deepEqual([...half(globalThis.Float16Array.of(2)).data], [0x4000]);
});

test("a value that the type cannot hold is an error", () => {
  const cases = [
    ["uint8", 1.5],
    ["uint8", 300],
    ["uint8", -1],
    ["int8", 128],
    ["int32", Number.NaN],
    ["int32", 2n ** 31n],
    ["int64", 2n ** 63n],
    ["int64", Infinity],
    ["uint64", -1n],
    ["bool", 2],
    ["float16", 65520],
    ["float32", 1e39],
    ["float32", "1"],
    ["float32", null],
  ];
  for (const [type, value] of cases) {
    assert.throws(
      () => echo(type, [2])([0, value]),
      error("badType", /input "x" is \w+, which cannot hold .*element 1/),
    );
  }
  assert.throws(() => echo("bool", [1])(Uint8Array.of(2)), error("badType"));
  const echoFlags = echo("bool", [83]);
  for (let offset = 0; offset < 4; offset++) {
    const flags = new Uint8Array(90).fill(2).subarray(offset, offset + 83);
    assert.deepEqual(echoFlags(flags.fill(1)).data, flags);
    for (let i = 0; i < flags.length; i++) {
      flags.fill(1)[i] = 2 << (i % 7);
      assert.throws(() => echoFlags(flags), error("badType", new RegExp(`element ${i}\\)`)));
    }
  }
  assert.throws(
    () => echo("int32", [1])({ type: "float32", data: [1] }),
    error("badType", /must be int32.*float32/),
  );
  assert.throws(() => echo("int32", [1])(new ArrayBuffer(4)), error("badType", /ArrayBuffer/));
});

test("a shape that does not fit is named, with the one expected", () => {
  const matrix = echo("float32", ["rows", 2]);
  assert.throws(
    () => matrix([[1, 2, 3]]),
    error("badShape", /"x" must have shape \[rows, 2\], but has \[1, 3\]/),
  );
  assert.throws(
    () => matrix({ shape: [2, 2], data: [1] }),
    error("badShape", /takes 4 elements.*has 1/),
  );
  assert.throws(() => matrix([1, 2, 3]), error("badShape", /3 elements do not fit/));
  assert.throws(() => matrix([[1, 2], [3]]), error("badShape", /nested/));
  assert.throws(() => matrix({ shape: [-1, 2], data: [] }), error("badShape", /-1/));
  assert.throws(() => matrix({ shape: [2 ** 32, 0], data: [] }), error("limit"));
  assert.throws(() => echo("float32", ["a", "b"])([1, 2]), error("badShape", /more than one way/));
  assert.deepEqual(matrix([1, 2]).shape, [1, 2]);
});

test("wrong names list the right ones, and the model works afterwards", () => {
  const model = engine.loadSync(branches);
  const a = [[1, 2]];
  assert.throws(() => model.run({ a }), error("badInput", /"b" is missing.*"a", "b"/));
  assert.throws(
    () => model.run({ a, b: 1, "c\u001b": 1 }),
    error("badInput", /no input "c\\u001b".*"a", "b"/),
  );
  assert.throws(() => model.run(), error("badInput"));
  assert.throws(() => model.run(new Map()), error("badInput", /a Map/));
  assert.throws(
    () => model.run({ a }, { outputs: ["z"] }),
    error("badInput", /"z".*"sum", "next"/),
  );
  assert.throws(
    () => model.run({ a, b: [1, 2, 3] }),
    error("badShape", /Add node "total" with float32\[1, 2\], float32\[3\]/),
  );
  assert.deepEqual([...model.run({ a, b: 1 }).sum.data], [2, 3]);
  assert.throws(() => model.run({ a }), error("badInput"), "the last run's input must not be used");
});

test("some outputs need only some inputs, and a default can be overridden", () => {
  const model = engine.loadSync(branches);
  const next = (feeds) => model.run({ a: [[1]], ...feeds }, { outputs: ["next"] });
  assert.deepEqual(Object.keys(next()), ["next"]);
  assert.deepEqual(
    [{}, { step: 5 }, {}].map((feeds) => next(feeds).next.data[0]),
    [2, 6, 2],
  );
});

test("results are the caller's, and survive later runs, growth and disposal", () => {
  const model = engine.loadSync(branches);
  const { sum } = model.run({ a: [[1]], b: 1 });
  model.run({ a: { shape: [1, 4e6], data: new Float32Array(4e6) }, b: 2 });
  model.dispose();
  model.dispose();
  assert.deepEqual(sum, { type: "float32", shape: [1, 1], data: Float32Array.of(2) });
  assert.throws(() => model.run({}), error("disposed"));
});

test("a run may work in the memory of its inputs, and the next one is fed anew", () => {
  const model = engine.loadSync(
    writeOnnx({
      inputs: { x: ["float32", [2]] },
      outputs: { y: ["float32"] },
      nodes: [{ op: "Neg", inputs: ["x"], outputs: ["y"] }],
    }),
  );
  const x = Float32Array.of(1, 2);
  const binding = model.bind();
  binding.inputs.x.data.set(x);
  for (let round = 0; round < 2; round++) {
    assert.deepEqual([...model.run({ x }).y.data], [-1, -2]);
    // A binding's inputs last from run to run.
    binding.run();
    assert.deepEqual([...binding.outputs.y.data], [-1, -2]);
  }
  model.dispose();
});

test("names that every object has are ordinary", () => {
  const nodes = [{ op: "Neg", inputs: ["toString"], outputs: ["__proto__"] }];
  const model = engine.loadSync(
    writeOnnx({
      inputs: { toString: ["float32"] },
      outputs: { ["__proto__"]: ["float32"] },
      nodes,
    }),
  );
  assert.throws(() => model.run({}), error("badInput", /"toString" is missing/));
  assert.deepEqual(Object.keys(model.run({ toString: 1 })), ["__proto__"]);
});

test("a run too large for memory is refused, and the next one works", () => {
  const g = engine.graph();
  const model = g.build({
    y: g.op("Expand", [g.constant(1), g.input("shape", { type: "int64" })]),
  });
  assert.throws(() => model.run({ shape: [1e5, 1e5] }), error("limit", /elements/));
  assert.throws(() => model.run({ shape: [2 ** 30 - 100] }), error("outOfMemory", /\d+ bytes/));
  assert.deepEqual([...model.run({ shape: [2] }).y.data], [1, 1]);
});

test("loading, running and disposing leaves nothing behind", async (t) => {
  // Among the holes that other tests leave, an address would say little about what is in use.
  const engine = await startEngine();
  t.after(() => engine.dispose());
  const churn = () => {
    for (let i = 0; i < 2000; i++) {
      const model = engine.loadSync(branches);
      model.run({ a: [[i]], b: 1 });
      assert.throws(() => model.run({ a: [[1, 2]], b: [1, 2, 3] }));
      assert.throws(() => engine.loadSync(branches.subarray(0, 50)));
      model.dispose();
    }
  };
  const probe = () => engine.loadSync(branches).bind({ a: [1, 1], b: [] }).inputs.a.data.byteOffset;
  churn();
  const before = [probe(), engine.info.heapBytes];
  churn();
  assert.ok(probe() - before[0] < 100_000);
  assert.equal(engine.info.heapBytes, before[1]);
});
