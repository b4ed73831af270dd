import assert from "node:assert/strict";
import { test } from "node:test";
import { load as loadInWorker } from "fourlane/worker";
import { error, startEngine } from "../support/engine.mjs";
import { collectGarbage } from "../support/garbage.mjs";
import { loopModel } from "../support/loop_model.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const adding = (number) =>
  writeOnnx({
    inputs: { x: ["float32", ["n"]] },
    outputs: { y: ["float32", ["n"]] },
    constants: { w: { type: "float32", shape: [], data: Float32Array.of(number) } },
    nodes: [{ op: "Add", inputs: ["x", "w"], outputs: ["y"] }],
  });

test("a disposed model never reaches the one that took its place", async () => {
  const engine = await startEngine();
  const old = engine.loadSync(adding(1));
  const [binding, stateful] = [old.bind({ x: [1] }), old.stateful({ y: "x" })];
  old.dispose();
  const fresh = engine.loadSync(adding(2));
  const uses = [
    () => old.run({ x: [0] }),
    () => old.profile({ x: [0] }),
    () => old.describe(),
    () => old.bind({ x: [1] }),
    () => old.stateful({ y: "x" }),
    () => binding.run(),
    () => binding.inputs.x.data,
    () => stateful.run({ x: [0] }),
    () => stateful.state("x"),
    () => stateful.reset(),
  ];
  for (const use of uses) assert.throws(use, error("disposed"));
  for (const each of [old, binding, stateful]) each.dispose();
  await collectGarbage();
  assert.equal(fresh.run({ x: [0] }).y.data[0], 2);
});

test("a value of another graph or engine is refused", async () => {
  const [engine, other] = [await startEngine(), await startEngine()];
  const g = engine.graph();
  g.input("x");
  for (const foreign of [engine.graph().input("x"), other.graph().input("x")]) {
    assert.throws(() => g.relu(foreign), error("badInput", /another graph/));
    assert.throws(() => g.build({ foreign }), error("badInput", /another graph/));
  }
});

const large = 3e6;
const makers = {
  "a model": (engine) => engine.loadSync(adding(1)).run({ x: new Float32Array(large) }),
  "a binding": (engine) => engine.loadSync(adding(1)).bind({ x: [large] }),
  "a state": (engine) =>
    engine
      .loadSync(adding(1))
      .stateful({ y: "x" })
      .run({ x: new Float32Array(large) }),
  "a built model": (engine) => {
    const g = engine.graph();
    g.build({ w: g.constant(new Float32Array(large)) });
  },
  "a trainer": (engine) => {
    const g = engine.graph();
    const loss = g.reduceSum(g.parameter("w", { shape: [large / 2], init: "ones" }));
    g.trainer({ loss, optimizer: { kind: "sgd" } }).step({});
  },
};

for (const [name, make] of Object.entries(makers)) {
  test(`${name} that is dropped is freed once collected`, async () => {
    // Eight would not fit.
    const engine = await startEngine({ maxMemoryBytes: 64e6 });
    for (let round = 0; round < 8; round++) {
      assert.doesNotThrow(() => void make(engine));
      await collectGarbage();
    }
  });
}

test("so is a state whose model lives on, and one that is kept ends with the model", async () => {
  const model = (await startEngine({ maxMemoryBytes: 64e6 })).loadSync(adding(1));
  const { run } = model.stateful({ y: "x" });
  for (let round = 0; round < 8; round++) {
    model.stateful({ y: "x" }).run({ x: new Float32Array(large) });
    await collectGarbage();
  }
  model.dispose();
  assert.throws(() => run({ x: [1] }), error("disposed"));
});

test("a view that is kept keeps its binding", async () => {
  const engine = await startEngine();
  const view = engine
    .loadSync(adding(1))
    .bind({ x: [2] })
    .inputs.x.data.fill(7);
  await collectGarbage();
  assert.deepEqual([...view], [7, 7]);
});

test("a method that is kept keeps its model", async () => {
  const engine = await startEngine();
  const { inputs, outputs, run } = engine.loadSync(adding(1)).bind({ x: [1] });
  const inWorker = (await loadInWorker(adding(3), { threads: 1 })).run;
  await collectGarbage();
  engine.loadSync(adding(2)).run({ x: [5] });
  inputs.x.data[0] = 1;
  run();
  assert.equal(outputs.y.data[0], 2);
  assert.equal((await inWorker({ x: [1] })).y.data[0], 4);
});

test("a worker whose model is dropped ends, after its last run", async () => {
  const ended = new Promise((resolve) =>
    process.once("worker", (worker) => worker.once("exit", () => resolve(true))),
  );
  const result = loadInWorker(loopModel, { threads: 1 }).then((model) =>
    model.run({ iterations: 3e6 }),
  );
  let hasEnded = false;
  ended.then(() => (hasEnded = true));
  for (let round = 0; round < 500 && !hasEnded; round++) await collectGarbage();
  assert.equal((await result).count.data[0], 3e6);
  assert.ok(hasEnded);
});
