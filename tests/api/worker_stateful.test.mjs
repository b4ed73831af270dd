import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { load } from "fourlane/worker";
import { error, plain, testedBuild } from "../support/engine.mjs";
import { loopModel } from "../support/loop_model.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const adder = writeOnnx({
  inputs: { x: ["float32", ["length"]], past: ["float32", ["past"]] },
  outputs: { total: ["float32"], present: ["float32"] },
  nodes: [
    { op: "Concat", inputs: ["past", "x"], outputs: ["present"], attributes: { axis: 0 } },
    { op: "ReduceSum", inputs: ["present"], outputs: ["total"], attributes: { keepdims: 0 } },
  ],
});
const carry = { present: "past" };
const totalOf = async (stateful, x, options) => (await stateful.run({ x }, options)).total.data[0];

async function open(t, source, options) {
  const model = await load(source, { ...testedBuild, ...options });
  t.after(() => model.dispose());
  return model;
}

for (const device of ["cpu", "auto"]) {
  test(`each state stays in the worker, and calls keep their order (${device})`, async (t) => {
    const model = await open(t, adder, { device });
    const [first, second] = [model.stateful(carry), model.stateful(carry)];
    assert.deepEqual(Object.keys(await first.run({ x: [1, 2] })), ["total"]);
    const totals = [totalOf(first, [4]), totalOf(second, [10])];
    const state = first.state("past");
    first.reset();
    totals.push(totalOf(first, [5]), totalOf(second, [20]));
    assert.deepEqual(await Promise.all(totals), [7, 10, 5, 30]);
    assert.deepEqual(plain(await state), ["float32", [3], [1, 2, 4]]);
    assert.equal((await second.run({ x: [1], past: await state })).total.data[0], 8);
  });
}

test("a state output can be asked for, and feeds can be moved", async (t) => {
  const stateful = (await open(t, adder)).stateful(carry, { outputs: ["present"] });
  const x = Float32Array.of(1, 2);
  await stateful.run({ x });
  const results = await stateful.run({ x }, { transfer: true });
  assert.deepEqual(Object.values(results).map(plain), [["float32", [4], [1, 2, 1, 2]]]);
  assert.equal(x.length, 0);
});

test("errors keep their codes, and leave the state as it was", async (t) => {
  const model = await open(t, adder);
  await assert.rejects(
    model.stateful({ future: "past" }).run({ x: [1] }),
    error("badInput", /future/),
  );
  const stateful = model.stateful(carry);
  await stateful.run({ x: [1] });
  await assert.rejects(stateful.run({}), error("badInput", /"x" is missing/));
  await assert.rejects(stateful.state("y"), error("badInput", /"y"/));
  assert.equal(await totalOf(stateful, [2]), 3);
});

test("dispose ends one stateful model, or with their model all", async (t) => {
  const model = await open(t, adder);
  const [first, second] = [model.stateful(carry), model.stateful(carry)];
  const begun = totalOf(first, [1]);
  first.dispose();
  assert.equal(await begun, 1);
  await assert.rejects(totalOf(first, [1]), error("disposed"));
  assert.equal(await totalOf(second, [2]), 2);
  model.dispose();
  await assert.rejects(second.state("past"), error("disposed"));
  assert.throws(() => second.reset(), error("disposed"));
  assert.throws(() => model.stateful(carry), error("disposed"));
});

test("a state that was lost with its worker is an error until a reset", async (t) => {
  const model = await open(t, loopModel, { maxLoopIterations: Infinity });
  const stateful = model.stateful({});
  const count = async () => (await stateful.run({ iterations: 3 })).count.data[0];
  assert.equal(await count(), 3);
  const controller = new AbortController();
  const endless = model.run({ iterations: 2n ** 62n }, { signal: controller.signal });
  await setImmediate();
  controller.abort();
  await assert.rejects(endless, error("aborted"));
  await assert.rejects(count(), error("aborted", /state was lost.*reset/));
  stateful.reset();
  assert.equal(await count(), 3);
});
