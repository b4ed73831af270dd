import assert from "node:assert/strict";
import { test } from "node:test";
import { FourlaneError, init, load } from "fourlane";
import { load as loadInWorker } from "fourlane/worker";
import { error, startEngine } from "../support/engine.mjs";
import { loopModel } from "../support/loop_model.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const megabyte = 2 ** 20;

/** Adds up `size` ones, in memory of that many floats. */
const filling = writeOnnx({
  inputs: { size: ["int64", [1]], ballast: ["uint8", ["n"]] },
  outputs: { total: ["float32"] },
  constants: { one: { type: "float32", shape: [], data: Float32Array.of(1) } },
  nodes: [
    { op: "Expand", inputs: ["one", "size"], outputs: ["ones"] },
    { op: "ReduceSum", inputs: ["ones"], outputs: ["total"] },
  ],
});
const fill = (model, megabytes, ballast = 0) =>
  model.run({ size: [(megabytes * megabyte) / 4], ballast: new Uint8Array(ballast * megabyte) });

test("loops are bounded, wherever the limit is given", async () => {
  const limits = { maxLoopIterations: 5 };
  const models = [
    (await startEngine(limits)).loadSync(loopModel),
    (await startEngine(limits)).graph(loopModel),
    await load(loopModel, limits),
    await loadInWorker(loopModel, limits),
  ];
  models[1] = models[1].build({ count: models[1].value("count") });
  for (const model of models) {
    await assert.rejects(
      async () => model.run({ iterations: 6 }),
      error("limit", /Loop.*5 loop iterations.*maxLoopIterations/),
    );
    assert.equal((await model.run({ iterations: 5 })).count.data[0], 5);
    model.dispose();
  }
  assert.equal((await load(loopModel)).run({ iterations: 6 }).count.data[0], 6);
});

test("a limit that cannot hold is refused", async () => {
  await assert.rejects(init({ maxMemoryBytes: 64 }), error("initFailed", /maxMemoryBytes.*64/));
  await assert.rejects(load(filling, { maxLoopIterations: "9" }), error("initFailed", /"9"/));
  await assert.rejects(init({ maxLoopIterations: NaN }), error("initFailed", /NaN/));
  const engine = await startEngine();
  await assert.rejects(engine.load(filling, { maxMemoryBytes: 1e8 }), error("badInput", /init/));
});

test("running out of memory frees what the run took, and leaves other models working", async () => {
  const engine = await startEngine({ maxMemoryBytes: 32 * megabyte });
  const [first, second] = [engine.loadSync(filling), engine.loadSync(filling)];
  assert.throws(() => fill(first, 16, 20), error("outOfMemory", /1677\d+ bytes.*33554432/));
  assert.throws(() => fill(first, 0, 40), error("outOfMemory", /41943040 bytes/));
  assert.equal(fill(second, 29).total.data[0], (29 * megabyte) / 4);
  assert.ok(engine.info.heapBytes <= 32 * megabyte);
  second.dispose();
  assert.equal(fill(first, 16).total.data[0], 4 * megabyte);
});

const adding = writeOnnx({
  inputs: { x: ["float32", ["n"]], count: ["float32", []] },
  outputs: { y: ["float32"], next: ["float32", []] },
  constants: { one: { type: "float32", shape: [], data: Float32Array.of(1) } },
  nodes: [
    // A node that reads x twice cannot overwrite it, so y takes memory of its own.
    { op: "Add", inputs: ["x", "x"], outputs: ["y"] },
    { op: "Add", inputs: ["count", "one"], outputs: ["next"] },
  ],
});
const millions = (count) => new Float32Array(count * 1e6).fill(count);

test("runs that each fit alone fit in any order, on any model of the engine", async (t) => {
  const engine = await startEngine({ maxMemoryBytes: 128e6 });
  t.after(() => engine.dispose());
  const models = [engine.loadSync(adding), engine.loadSync(adding)];
  const check = (model, size, outputs) =>
    assert.equal(model.run({ x: millions(size), count: 0 }, { outputs }).y.data.at(-1), size * 2);
  for (let size = 2; size <= 15; size++) check(models[0], size);
  for (const size of [13, 2, 15, 7, 14]) {
    check(models[1], size);
    check(models[0], size, ["y"]);
    check(models[0], size);
  }
  assert.throws(() => check(models[0], 17), error("outOfMemory"));
  check(models[1], 15);
});

test("the small rest of a session does not split the memory that others give back", async () => {
  const chain = Array.from({ length: 400 }, (_, i) => ({
    op: "Sin",
    inputs: [i === 0 ? "x" : `t${i - 1}`],
    outputs: [`t${i}`],
  }));
  const long = writeOnnx({
    inputs: { x: ["float32"] },
    outputs: { t399: ["float32"] },
    nodes: chain,
  });
  const engine = await startEngine({ maxMemoryBytes: 16e6 });
  const model = engine.loadSync(adding);
  const others = Array.from({ length: 8 }, () => engine.loadSync(long));
  model.run({ x: new Float32Array(1.1e6), count: 0 });
  // These sessions come to lie above the memory of that run.
  for (const other of others) other.run({ x: 0 });
  assert.equal(model.run({ x: millions(1.5), count: 0 }).y.data.at(-1), 3);
  assert.equal(others[0].run({ x: 0 }).t399.data[0], 0);
  engine.dispose();
});

test("giving memory back keeps states, bindings and the series of a seed", async (t) => {
  const engine = await startEngine({ maxMemoryBytes: 128e6 });
  t.after(() => engine.dispose());
  const model = engine.loadSync(adding);
  const stateful = model.stateful({ next: "count" });
  const stateless = model.stateful({});
  const binding = model.bind({ x: [1] });
  binding.inputs.x.data[0] = 21;
  const g = engine.graph();
  const noise = g.op("RandomUniformLike", [g.constant([0])], { seed: 1 });
  const [random, undisturbed] = [g.build({ noise }), g.build({ noise })];
  const series = [undisturbed.run({}), undisturbed.run({})];
  assert.deepEqual(random.run({}), series[0]);

  for (let size = 2; size <= 14; size++)
    assert.equal(stateful.run({ x: millions(size) }).y.data.at(-1), size * 2);
  model.run({ x: millions(14), count: 0 });
  assert.equal(stateful.state("count").data[0], 13);
  assert.equal(stateless.run({ x: [1], count: 5 }).next.data[0], 6);
  assert.deepEqual(random.run({}), series[1]);
  assert.equal(binding.inputs.x.data[0], 21);
  binding.run();
  assert.equal(binding.outputs.y.data[0], 42);
});

test("what earlier runs have kept makes room for loading, binding and training", async (t) => {
  const engine = await startEngine({ maxMemoryBytes: 16e6 });
  t.after(() => engine.dispose());
  const model = engine.loadSync(filling);
  const weights = (g) => g.parameter("w", { shape: [5e5], init: "ones" });
  const source = engine.graph();
  const file = source.toOnnx({ y: source.neg(weights(source)) });
  source.dispose();
  const crowded = (work) => {
    fill(model, 12);
    work().dispose();
  };
  crowded(() => engine.loadSync(file));
  crowded(() => engine.graph(file));
  crowded(() => engine.loadSync(adding).bind({ x: [1e6] }));
  crowded(() => {
    const g = engine.graph();
    const loss = g.reduceSum(weights(g));
    fill(model, 10);
    const trainer = g.trainer({ loss, optimizer: { kind: "sgd" } });
    fill(model, 8);
    assert.equal(trainer.step({}), 5e5);
    return trainer;
  });
});

test("a model with a limit has the memory to itself", async () => {
  const limits = { maxMemoryBytes: 16 * megabyte, threads: 1 };
  const models = [await load(filling, limits), await load(filling, limits)];
  for (const model of models) assert.equal(fill(model, 12).total.data[0], 3 * megabyte);
  assert.throws(() => fill(models[0], 16), error("outOfMemory"));
  for (const model of models) model.dispose();
  assert.throws(() => fill(models[0], 1), error("disposed"));
});

test("with the memory full to its last bytes, each call works or is outOfMemory", async () => {
  const engine = await startEngine({ maxMemoryBytes: 4e6 });
  const calls = (held) => {
    const model = engine.loadSync(loopModel);
    held.push(model);
    assert.equal(model.run({ iterations: 2 }).count.data[0], 2);
    assert.equal(model.profile({ iterations: 2 }).steps.length, 1);
    assert.match(model.describe(), /Loop/);
    model.bind().run();
    const g = engine.graph();
    held.push(g);
    const loss = g.reduceSum(
      g.parameter("a name too long to lie in its string", { shape: [3], init: "ones" }),
    );
    const trainer = g.trainer({ loss, optimizer: { kind: "adam" } });
    held.push(trainer);
    trainer.step({});
    trainer.restore(trainer.save());
    trainer.toOnnx({ loss });
  };
  const hasRoomFor = (work) => {
    const held = [];
    try {
      work(held);
      return true;
    } catch (thrown) {
      assert.ok(thrown instanceof FourlaneError && thrown.code === "outOfMemory", thrown);
      return false;
    } finally {
      for (const each of held) each.dispose();
    }
  };
  assert.ok(hasRoomFor(calls));
  const withBallast = (bytes, work) => (held) => {
    held.push(engine.graph());
    held[0].constant(new Uint8Array(bytes));
    work(held);
  };
  function largestBallast() {
    let bytes = 0;
    for (let step = 2 ** 21; step >= 1; step /= 2) {
      if (hasRoomFor(withBallast(bytes + step, () => {}))) bytes += step;
    }
    return bytes;
  }
  // The calls could otherwise fit into the holes beside the ballast.
  const plugs = engine.graph();
  const plugHoles = () => {
    while (hasRoomFor(() => plugs.constant(new Uint8Array(16_000))));
  };
  hasRoomFor(withBallast(largestBallast(), plugHoles));
  const most = largestBallast();
  const outcomes = [];
  for (let left = 0; left < 150_000; left += left < 3000 ? 16 : 400)
    outcomes.push(hasRoomFor(withBallast(most - left, calls)));
  assert.deepEqual([outcomes[0], outcomes.at(-1)], [false, true]);
  assert.ok(hasRoomFor(withBallast(most - 1000, () => {})), "the failures left something behind");
});
