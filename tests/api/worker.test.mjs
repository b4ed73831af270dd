import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { Tensor } from "fourlane";
import { load } from "fourlane/worker";
import { error, plain } from "../support/engine.mjs";
import { loopModel } from "../support/loop_model.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const settings = {
  simd: process.env.FOURLANE_SIMD,
  threads: Number(process.env.FOURLANE_THREADS ?? 1),
};
const forever = { iterations: 2n ** 62n };

const negation = writeOnnx({
  inputs: { x: ["float32", ["n"]] },
  outputs: { y: ["float32", ["n"]], z: ["float32"] },
  nodes: [
    { op: "Neg", inputs: ["x"], outputs: ["y"] },
    { op: "Abs", inputs: ["x"], outputs: ["z"] },
  ],
});

async function open(t, source, options) {
  const model = await load(source, { ...settings, ...options });
  t.after(() => model.dispose());
  return model;
}

test("a model in a worker takes every form of feed, as it was at the call", async (t) => {
  const model = await open(t, negation);
  assert.deepEqual(model.inputs, [{ name: "x", type: "float32", shape: ["n"] }]);
  const data = Float32Array.of(9, 1, 2);
  const list = [1, 2];
  const forms = [
    data.subarray(1),
    list,
    { shape: [2], data: list },
    new Tensor(data.subarray(1)),
    Buffer.of(1, 2),
  ];
  const runs = forms.map((x) => model.run({ x }, { outputs: ["y"] }));
  data.fill(0);
  list.fill(0);
  for (const results of await Promise.all(runs))
    assert.deepEqual(Object.values(results).map(plain), [["float32", [2], [-1, -2]]]);
  assert.equal((await model.profile({ x: [1] })).steps.length, 2);
  assert.match(await model.describe(), /Neg/);
});

test("transfer moves a whole buffer, and copies a part of one", async (t) => {
  const model = await open(t, negation);
  const [whole, shared] = [Float32Array.of(1), Float32Array.of(1, 2)];
  for (const x of [whole, shared.subarray(1)]) await model.run({ x }, { transfer: true });
  assert.deepEqual([whole.length, shared.length], [0, 2]);
  await assert.rejects(model.run({ x: whole }), error("staleView"));
});

test("errors cross with their codes, and the model goes on", async (t) => {
  await assert.rejects(load("absent.onnx", settings), error("fetchFailed", /absent.onnx/));
  await assert.rejects(load(Uint8Array.of(), settings), error("badModel"));
  await assert.rejects(load(7, settings), error("badModel", /must be a URL/));
  await assert.rejects(load(negation, { threads: -1 }), error("initFailed"));
  const model = await open(t, negation);
  await assert.rejects(model.run({ w: [1] }), error("badInput", /no input "w"/));
  await assert.rejects(model.run({ x: () => 1 }), error("badInput", /cannot be sent/));
  await assert.rejects(model.run({ x: [1] }, { outputs: "y" }), error("badInput", /outputs/));
  await assert.rejects(model.run({ x: [1] }, { signal: 1 }), error("badInput", /signal/));
  assert.deepEqual([...(await model.run({ x: [1] })).y.data], [-1]);
});

test("a load reports its progress, and can be aborted", async (t) => {
  const seen = [];
  await open(t, new Response(negation), { onProgress: (progress) => seen.push(progress) });
  assert.deepEqual(seen.at(-1), { loaded: negation.length, total: negation.length });
  const controller = new AbortController();
  const loading = load(new Blob([negation]), { signal: controller.signal });
  setTimeout(() => controller.abort());
  await assert.rejects(loading, error("aborted"));
});

test("an abort drops a run that waits, and ends one that would never finish", async (t) => {
  const model = await open(t, loopModel, { maxLoopIterations: Infinity });
  const [first, second] = [new AbortController(), new AbortController()];
  const runs = [first, second].map(({ signal }) => model.run(forever, { signal }));
  const last = model.run({ iterations: 3 });
  second.abort();
  await assert.rejects(runs[1], error("aborted"));
  setTimeout(() => first.abort(), 50);
  await assert.rejects(runs[0], error("aborted"));
  assert.equal((await last).count.data[0], 3);
});

test("a run rejects when other code ends the worker, and the next gets another", async (t) => {
  const [[worker], model] = await Promise.all([
    once(process, "worker"),
    open(t, loopModel, { maxLoopIterations: Infinity }),
  ]);
  setTimeout(() => worker.terminate(), 50);
  await assert.rejects(model.run(forever), { code: "initFailed", message: /has ended/ });
  assert.equal((await model.run({ iterations: 3 })).count.data[0], 3);
});

test("disposing rejects what is open, and what follows", async () => {
  const model = await load(loopModel, settings);
  const calls = [model.run(forever), model.describe()];
  setTimeout(model.dispose, 50);
  for (const { reason } of await Promise.allSettled(calls)) error("disposed")(reason);
  await assert.rejects(model.run({ iterations: 1 }), error("disposed"));
});

test("a worker in Node has no GPU", async (t) => {
  for (const device of [undefined, "cpu", "auto"]) {
    const model = await open(t, negation, { device });
    assert.deepEqual([model.device, model.placement], ["cpu", []]);
    assert.deepEqual(plain((await model.run({ x: [1] })).y), ["float32", [1], [-1]]);
  }
  await assert.rejects(open(t, negation, { device: "webgpu" }), error("noDevice"));
});
