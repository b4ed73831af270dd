// Work and objects that outlast the call which made them.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { collect, collectGarbage } from "../support/garbage.mjs";
import { counting, dawn, GPUBufferUsage, openOnGpu } from "./dawn.mjs";
import { deviceWithBindingsOf, faultyDevice } from "./faulty_device.mjs";
import { trace } from "./trace.mjs";

const four = ["float32", [4]];
const filled = (value) => new Float32Array(4).fill(value);
const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
const arithmetic = trace({ x: four, s: four }, (op) => ({
  product: op("Mul", "s", "x"),
  sum: op("Add", "s", "x"),
}));

test("a run is done with the caller's buffer, even where a state follows its last read-back", async (t) => {
  const bytes = trace({ x: four, s: four }, (op) => ({
    y: op("ArgMax", op("Relu", "x")),
    sum: op("Add", "s", "x"),
  }));
  const model = await openOnGpu(t, bytes);
  const stateful = model.stateful({ sum: "s" });
  const buffer = model.gpuDevice.createBuffer({ size: 16, usage });
  for (const value of [1, 10, 100]) {
    model.gpuDevice.queue.writeBuffer(buffer, 0, filled(value));
    await stateful.run({ x: { shape: [4], buffer } });
  }
  buffer.destroy();
  assert.deepEqual((await stateful.state("s")).data, filled(111));
});

/** Loses the device of a model whose stateful model is dropped, and returns a run of the sum. */
async function withDroppedState(t, device) {
  const model = await openOnGpu(t, arithmetic, { device, gpu: dawn });
  await model.stateful({ sum: "s" }, { outputs: ["sum"] }).run({ x: filled(1) });
  await model.run({ x: filled(1), s: filled(1) });
  model.gpuDevice.destroy();
  await setTimeout(100);
  return async () =>
    (await model.run({ x: filled(3), s: filled(5) }, { outputs: ["sum"] })).sum.data;
}

test("a new device uses no kernel that a collected state still holds", async (t) => {
  const sum = await withDroppedState(t, "webgpu");
  const other = await openOnGpu(t, arithmetic, { gpu: dawn });
  await other.run({ x: filled(3), s: filled(5) }, { outputs: ["product"] });
  await setTimeout(10);
  collect();
  await assert.rejects(sum(), { code: "deviceLost" });
  assert.deepEqual(await sum(), filled(8));
});

test("a collected state may be freed after its model has left the GPU", async (t) => {
  const sum = await withDroppedState(t, "auto");
  collect();
  assert.deepEqual(await sum(), filled(8));
  await collectGarbage();
  assert.deepEqual(await sum(), filled(8));
});

test("a model lets go of the buffers that it was fed", async (t) => {
  const model = await openOnGpu(t, arithmetic, { gpu: dawn });
  async function feedOnce() {
    const buffer = model.gpuDevice.createBuffer({ size: 16, usage });
    await model.run({ x: { shape: [4], buffer }, s: filled(1) });
    return new WeakRef(buffer);
  }
  const fed = await feedOnce();
  for (let i = 0; i < 24; i++) await model.run({ x: filled(i), s: filled(1) });
  await collectGarbage();
  assert.equal(fed.deref(), undefined);
});

test("outputs that do not fit one buffer together are read back through several", async (t) => {
  const row = ["float32", [10_000]];
  const bytes = trace({ x: row }, (op) => ({ a: op("Neg", "x"), b: op("Add", "x", "x") }));
  const model = await openOnGpu(t, bytes, { gpu: await deviceWithBindingsOf(t, 65_536) });
  const x = Float32Array.from({ length: 10_000 }, (_, i) => i + 1);
  const { result, submits, readbacks } = await counting(() => model.run({ x }));
  assert.deepEqual([submits, readbacks], [1, 2]);
  assert.deepEqual([result.a.data, result.b.data], [x.map((v) => -v), x.map((v) => 2 * v)]);
});

test('with "auto", a run that is fed a buffer moves to the CPU if a shader does not compile', async (t) => {
  const { device, faults } = await faultyDevice(t);
  const model = await openOnGpu(t, arithmetic, { device: "auto", gpu: device });
  const buffer = device.createBuffer({ size: 16, usage });
  device.queue.writeBuffer(buffer, 0, filled(3));
  faults.spoilsShaders = true;
  const { sum } = await model.run({ x: { shape: [4], buffer }, s: filled(5) });
  assert.deepEqual([model.device, sum.data], ["cpu", filled(8)]);
});
