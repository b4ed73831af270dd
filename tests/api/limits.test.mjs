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
  let most = 0;
  for (let step = 2 ** 21; step >= 1; step /= 2) {
    if (hasRoomFor(withBallast(most + step, () => {}))) most += step;
  }
  const outcomes = [];
  for (let left = 0; left < 150_000; left += left < 3000 ? 16 : 400)
    outcomes.push(hasRoomFor(withBallast(most - left, calls)));
  assert.deepEqual([outcomes[0], outcomes.at(-1)], [false, true]);
  assert.ok(hasRoomFor(withBallast(most - 1000, () => {})), "the failures left something behind");
});
