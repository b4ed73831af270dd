import assert from "node:assert/strict";
import { test } from "node:test";
import { error, startEngine } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

function doubling(engine) {
  const g = engine.graph();
  const x = g.input("x", { shape: ["n"] });
  return g.build({ y: g.mul(x, 2), same: x, fixed: g.constant([5]) });
}

function grow(engine) {
  const before = engine.info.heapBytes;
  engine.ops.selu(new Float32Array(before / 4));
  assert.ok(engine.info.heapBytes > before);
}

test("views stay the same from run to run, whatever else the model does", async () => {
  const model = doubling(await startEngine());
  const { inputs, outputs, run } = model.bind({ x: [2] });
  const [x, y] = [inputs.x.data, outputs.y.data];
  assert.deepEqual([[...x], outputs.y.shape], [[0, 0], [2]]);
  x.set([1, 2]);
  run();
  model.run({ x: [7, 8] });
  assert.deepEqual([...y], [2, 4]);
  x[0] = 3;
  run();
  assert.deepEqual([...y], [6, 4]);
  assert.ok(inputs.x.data === x && outputs.y.data === y);
});

test("writing to an output harms neither a constant nor an input", async () => {
  const { inputs, outputs, run } = doubling(await startEngine()).bind({ x: [1] });
  run();
  outputs.fixed.data[0] = 9;
  outputs.same.data[0] = 9;
  run();
  assert.deepEqual([outputs.fixed.data[0], inputs.x.data[0]], [5, 0]);
});

test("after growth, run throws staleView until the input is read again", async () => {
  const engine = await startEngine();
  const binding = doubling(engine).bind({ x: [1] });
  binding.inputs.x.data[0] = 4;
  grow(engine);
  for (let i = 0; i < 2; i++) assert.throws(binding.run, error("staleView", /"x"/));
  assert.equal(binding.inputs.x.data[0], 4);
  binding.run();
  assert.equal(binding.outputs.y.data[0], 8);
});

test("a bound view can feed a run that grows the memory", async () => {
  const engine = await startEngine();
  const model = doubling(engine);
  const { inputs } = model.bind({ x: [2e6] });
  inputs.x.data.fill(3);
  const before = engine.info.heapBytes;
  assert.equal(model.run(inputs).y.data.at(-1), 6);
  assert.ok(engine.info.heapBytes > before);
});

test("where the data chooses a branch, a held view still gets the result", async () => {
  const branch = (...nodes) => ({ outputs: { out: ["float32"] }, nodes });
  const attributes = {
    then_branch: branch({ op: "Neg", inputs: ["x"], outputs: ["out"] }),
    else_branch: branch(
      { op: "Add", inputs: ["x", "x"], outputs: ["t"] },
      { op: "Mul", inputs: ["t", "t"], outputs: ["out"] },
    ),
  };
  const bytes = writeOnnx({
    inputs: { x: ["float32", [1]], flag: ["bool", []] },
    outputs: { y: ["float32"] },
    nodes: [{ op: "If", inputs: ["flag"], outputs: ["y"], attributes }],
  });
  const { inputs, outputs, run } = (await startEngine()).loadSync(bytes).bind();
  const y = outputs.y.data;
  inputs.x.data[0] = 3;
  for (const flag of [1, 0, 1]) {
    inputs.flag.data[0] = flag;
    run();
    assert.equal(y[0], flag ? -3 : 36);
  }
});

test("bad shapes are refused", async () => {
  const model = doubling(await startEngine());
  assert.throws(() => model.bind(), error("badInput", /"x" is missing.*\[n\]/));
  assert.throws(() => model.bind({ x: [1], z: [1] }), error("badInput", /"z"/));
  assert.throws(() => model.bind({ x: [1, 2] }), error("badShape", /\[n\]/));
  assert.throws(() => model.bind({ x: 3 }), error("badShape"));
});

test("a view of a disposed binding reaches nothing that is in use", async () => {
  const engine = await startEngine();
  const other = doubling(engine).bind({ x: [1000] });
  const kept = other.inputs.x.data;
  const model = doubling(engine);
  const binding = model.bind({ x: [1000] });
  const stale = binding.inputs.x.data;
  model.dispose();
  assert.throws(binding.run, error("disposed"));
  assert.throws(() => binding.inputs.x.data, error("disposed"));

  const next = doubling(engine).bind({ x: [1000] });
  stale.fill(1);
  assert.ok(next.inputs.x.data.every((value) => value === 0));
  kept[0] = 2;
  other.run();
  assert.equal(other.outputs.y.data[0], 4);

  other.dispose();
  next.dispose();
  // Views of a shared memory cannot be detached.
  if (engine.info.threads === 1) assert.deepEqual([stale.length, kept.length], [0, 0]);
  else stale.fill(1);
  assert.equal(doubling(engine).run({ x: [1] }).y.data[0], 2);
});

test("bindings that come and go beside a lasting one do not pile up", async () => {
  const engine = await startEngine();
  const model = doubling(engine);
  model.bind({ x: [1] });
  for (let i = 0; i < 500; i++) model.bind({ x: [65536] }).dispose();
  assert.ok(engine.info.heapBytes < 16e6, `${engine.info.heapBytes} bytes`);
});

test("nor do bindings whose views were taken", async () => {
  const engine = await startEngine();
  const model = doubling(engine);
  for (let i = 0; i < 200; i++) {
    const { inputs, dispose } = model.bind({ x: [2 ** 19] });
    inputs.x.data[0] = 1;
    dispose();
  }
  assert.ok(engine.info.heapBytes < 100e6, `${engine.info.heapBytes} bytes`);
});

test("a bound view can be the out of a call that grows the memory, and is stale afterwards", async () => {
  const engine = await startEngine();
  const model = doubling(engine);
  const { inputs } = model.bind({ x: [2 ** 20] });
  const view = inputs.x.data;
  engine.ops.softmax(view, { out: view });
  assert.equal(inputs.x.data[0], 2 ** -20);
  if (engine.info.threads > 1) assert.equal(model.run({ x: view }).y.data[0], 2 ** -19);
  else assert.throws(() => model.run({ x: view }), error("staleView", /"x" is detached/));
});
