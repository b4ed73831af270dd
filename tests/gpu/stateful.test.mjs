import assert from "node:assert/strict";
import { test } from "node:test";
import { compareOutputs } from "../models/compare.mjs";
import { integers } from "../models/inputs.mjs";
import { floats } from "../peer/tensors.mjs";
import { error } from "../support/engine.mjs";
import { counting, openOnCpu, openOnGpu, steadily } from "./dawn.mjs";
import { decoder, seeded } from "./small_models.mjs";
import { trace } from "./trace.mjs";

/** The same stateful model on both devices. `step` runs both, and compares. */
async function twins(t, { bytes, carry } = decoder, options = undefined) {
  const model = await openOnGpu(t, bytes);
  const onGpu = model.stateful(carry, options);
  const onCpu = (await openOnCpu(t, bytes)).stateful(carry, options);
  return {
    model,
    onGpu,
    onCpu,
    async step(feeds, around = (run) => run()) {
      compareOutputs(await around(() => onGpu.run(feeds)), onCpu.run(feeds), 1e-4);
    },
    async assertSameStates() {
      for (const name of Object.values(carry))
        compareOutputs({ [name]: await onGpu.state(name) }, { [name]: onCpu.state(name) }, 1e-4);
    },
  };
}

test("decoding takes one submit and one read-back for a token, and creates nothing", async (t) => {
  const { model, step } = await twins(t);
  await step(decoder.feeds(1, 5));
  for (let i = 0; i < 2; i++) await step(decoder.feeds(i));
  for (let i = 0; i < 8; i++) await step(decoder.feeds(i), steadily);
  assert.deepEqual(model.placement, []);
});

test("a cache that outgrows its buffers keeps its contents, and seldom needs new ones", async (t) => {
  const { step, assertSameStates } = await twins(t);
  let unsteady = 0;
  async function watched(run) {
    const { result, buffers, bindGroups, pipelines } = await counting(run);
    unsteady += buffers + bindGroups + pipelines > 0;
    return result;
  }
  for (let i = 0; i < 600; i++) await step(decoder.feeds(i), watched);
  assert.ok(unsteady <= 30, `${unsteady} of 600 runs created something`);
  await step(decoder.feeds(1, 3000));
  await step(decoder.feeds(2));
  await assertSameStates();
});

test("reset forgets the cache", async (t) => {
  const { onGpu, onCpu, step, assertSameStates } = await twins(t);
  for (const length of [40, 3]) {
    await step(decoder.feeds(length, length));
    await step(decoder.feeds(1));
    await assertSameStates();
    onGpu.reset();
    onCpu.reset();
  }
  await assert.rejects(onGpu.state("pastKeys"), error("badInput", /before a run/));
});

test("a state can be saved, and fed again", async (t) => {
  const { onGpu, step, assertSameStates } = await twins(t);
  await step(decoder.feeds(1, 4));
  const saved = {
    pastKeys: await onGpu.state("pastKeys"),
    pastValues: await onGpu.state("pastValues"),
  };
  await step(decoder.feeds(2, 9));
  await step({ ...decoder.feeds(3), ...saved });
  await step(decoder.feeds(4));
  await step({ ...decoder.feeds(5), pastKeys: seeded(1, 1, 2, 6, 4) });
  await assertSameStates();
});

test("a run that fails leaves the state as it was", async (t) => {
  const { onGpu, step, assertSameStates } = await twins(t);
  await step(decoder.feeds(1, 4));
  await assert.rejects(onGpu.run({}), error("badInput", /"ids" is missing/));
  await assert.rejects(onGpu.run({ ids: integers([1, 1], [20]) }), error("badIndex"));
  await assertSameStates();
  await step(decoder.feeds(2));
});

test("runs, state and reset are served in the order of their calls", async (t) => {
  const { onGpu, onCpu } = await twins(t);
  const script = (each) => [
    each.run(decoder.feeds(1, 3)),
    each.run(decoder.feeds(2)),
    each.state("pastKeys"),
    each.reset(),
    each.run(decoder.feeds(3, 2)),
  ];
  const [actual, expected] = [await Promise.all(script(onGpu)), script(onCpu)];
  for (const i of [0, 1, 4]) compareOutputs(actual[i], expected[i], 1e-4);
  compareOutputs({ keys: actual[2] }, { keys: expected[2] }, 1e-4);
});

test("two on one model have a state each", async (t) => {
  const { model, step } = await twins(t);
  const other = model.stateful(decoder.carry);
  for (let i = 1; i < 5; i++) {
    await step(decoder.feeds(i));
    await other.run(decoder.feeds(i + 9, 2));
  }
  assert.deepEqual((await other.state("pastKeys")).shape, [1, 2, 8, 4]);
  other.dispose();
  await assert.rejects(other.run(decoder.feeds(1)), error("disposed"));
  await step(decoder.feeds(5));
});

test("a state output can be asked for as well", async (t) => {
  const { step } = await twins(t, decoder, { outputs: ["logits", "keys"] });
  for (const length of [3, 1, 1]) await step(decoder.feeds(length, length));
});

const recurrent = (finish) => ({
  bytes: trace({ x: ["float32", [2, 4, 4]], before: ["float32", [2, 4, 4]] }, (op) => {
    const after = finish(op, op("Add", op("MatMul", "before", floats(4, 4)), "x"));
    return { y: op("Softmax", after), after };
  }),
  carry: { after: "before" },
});

test("a state of a fixed size is replaced steadily", async (t) => {
  const { step, assertSameStates } = await twins(
    t,
    recurrent((op, sum) => op("Tanh", sum)),
  );
  for (let i = 1; i < 9; i++) await step({ x: seeded(i, 2, 4, 4) }, i > 3 ? steadily : undefined);
  await assertSameStates();
});

test("a state that the CPU computes reaches the GPU in the next run", async (t) => {
  const scaled = (op, sum) => op("TopK", op("Tanh", sum), [4], { results: 2 })[0];
  const { model, step, assertSameStates } = await twins(t, recurrent(scaled));
  for (let i = 1; i < 5; i++) await step({ x: seeded(i, 2, 4, 4) });
  await assertSameStates();
  assert.deepEqual(
    model.placement.map(({ opType }) => opType),
    ["TopK"],
  );
});
