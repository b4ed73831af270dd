// Inputs and outputs that are GPU buffers.
import assert from "node:assert/strict";
import { test } from "node:test";
import { error, plain, runOnCpu } from "../support/engine.mjs";
import { counting, GPUBufferUsage, GPUMapMode, openOnCpu, openOnGpu } from "./dawn.mjs";
import { assertAsOnCpu, dense, split, textNetwork } from "./small_models.mjs";
import { to, trace } from "./trace.mjs";

const { STORAGE, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;

function uploaded(t, device, { type, shape, data }, usage = STORAGE | COPY_SRC | COPY_DST) {
  const buffer = device.createBuffer({ size: data.byteLength, usage });
  t.after(() => buffer.destroy());
  device.queue.writeBuffer(buffer, 0, data);
  return { type, shape, buffer };
}

/** Reads floats without Fourlane's help. */
async function downloaded(device, buffer, length) {
  const copy = device.createBuffer({ size: length * 4, usage: COPY_DST | MAP_READ });
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(buffer, 0, copy, 0, copy.size);
  device.queue.submit([encoder.finish()]);
  await copy.mapAsync(GPUMapMode.READ);
  const data = new Float32Array(copy.getMappedRange().slice(0));
  copy.destroy();
  return data;
}

for (const [name, { bytes, feeds }] of Object.entries({ dense, split, textNetwork })) {
  test(`${name} reads a fed buffer anew in each run`, async (t) => {
    const model = await openOnGpu(t, bytes);
    const [[input, first]] = Object.entries(feeds(1));
    const fed = uploaded(t, model.gpuDevice, first);
    for (const seed of [1, 2, 3]) {
      model.gpuDevice.queue.writeBuffer(fed.buffer, 0, feeds(seed)[input].data);
      await assertAsOnCpu(await model.run({ [input]: fed }), bytes, feeds(seed));
    }
    await assertAsOnCpu(await model.run(feeds(4)), bytes, feeds(4));
    const other = uploaded(t, model.gpuDevice, feeds(5)[input]);
    await assertAsOnCpu(await model.run({ [input]: other }), bytes, feeds(5));
  });
}

test("a fed buffer is neither written nor destroyed", async (t) => {
  const bytes = trace({ x: ["float32", [3, 8]] }, (op) => ({ y: op("Softmax", op("Exp", "x")) }));
  const model = await openOnGpu(t, bytes);
  const { gpuDevice } = model;
  const { x } = dense.feeds(1);
  const fed = uploaded(t, gpuDevice, x);
  await model.run({ x: fed });
  model.dispose();
  assert.deepEqual(await downloaded(gpuDevice, fed.buffer, 24), x.data);
});

test("a run from buffers to buffers reads nothing back", async (t) => {
  const model = await openOnGpu(t, dense.bytes);
  const x = uploaded(t, model.gpuDevice, dense.feeds(1).x);
  const { result, readbacks } = await counting(() => model.run({ x }, { gpuOutputs: true }));
  assert.equal(readbacks, 0);
  const { y, weights } = result;
  const data = await downloaded(model.gpuDevice, y.buffer, 24);
  const outputs = { y: { type: y.type, shape: y.shape, data }, weights: await weights.read() };
  await assertAsOnCpu(outputs, dense.bytes, dense.feeds(1));
  for (const each of [y, weights]) each.dispose();
});

test("a GPU output keeps its values through later runs, until it is disposed", async (t) => {
  const model = await openOnGpu(t, dense.bytes);
  const runs = [];
  for (const seed of [1, 2, 3])
    runs.push(await model.run(dense.feeds(seed), { gpuOutputs: ["y"] }));
  for (const [i, { y, weights }] of runs.entries()) {
    await assertAsOnCpu({ y: await y.read(), weights }, dense.bytes, dense.feeds(i + 1));
    y.dispose();
    y.dispose();
    await assert.rejects(y.read(), error("disposed"));
    await assert.rejects(model.run({ x: y }), error("disposed"));
  }
});

test("a GPU output feeds its own model, and another", async (t) => {
  const [first, second] = [await openOnGpu(t, dense.bytes), await openOnGpu(t, split.bytes)];
  assert.equal(first.gpuDevice, second.gpuDevice);
  const { y } = await first.run(dense.feeds(1), { gpuOutputs: true, outputs: ["y"] });
  const x = (await runOnCpu({ bytes: dense.bytes, feeds: dense.feeds(1) })).y;
  await assertAsOnCpu(await first.run({ x: y }), dense.bytes, { x });
  await assertAsOnCpu(await second.run({ x: y }), split.bytes, { x });
  y.dispose();
});

test("any output can be a buffer: an input, a view, bytes, int64, empty, or from the CPU", async (t) => {
  const bytes = trace({ x: ["float32", [3, 5]] }, (op) => ({
    same: "x",
    view: op("Slice", op("Neg", "x"), [1], [2]),
    flags: op("Less", "x", 0),
    halves: op("Cast", "x", { to: to.float16 }),
    shape: op("Shape", "x"),
    empty: op("Slice", "x", [0], [0]),
    positions: op("NonZero", op("Relu", "x")),
  }));
  const feeds = { x: { shape: [3, 5], data: dense.feeds(1).x.data.slice(0, 15) } };
  const outputs = await (await openOnGpu(t, bytes)).run(feeds, { gpuOutputs: true });
  for (const [name, expected] of Object.entries(await runOnCpu({ bytes, feeds }))) {
    assert.deepEqual([name, ...plain(await outputs[name].read())], [name, ...plain(expected)]);
    outputs[name].dispose();
  }
});

test("a buffer that cannot be the input is refused, and the model goes on", async (t) => {
  const model = await openOnGpu(t, dense.bytes);
  const { x } = dense.feeds(1);
  const fed = uploaded(t, model.gpuDevice, x);
  await assert.rejects(model.run({ x: { ...fed, shape: [4, 8] } }), error("badShape"));
  await assert.rejects(model.run({ x: { ...fed, shape: [4, 6] } }), error("badShape"));
  await assert.rejects(model.run({ x: { ...fed, type: "int32" } }), error("badType"));
  const unusable = uploaded(t, model.gpuDevice, x, COPY_DST | MAP_READ);
  await assert.rejects(model.run({ x: unusable }), error("badInput", /STORAGE/));
  await assert.rejects(model.run({ x }, { gpuOutputs: ["z"] }), error("badInput", /"z"/));
  await assertAsOnCpu(await model.run({ x: fed }), dense.bytes, { x });
});

test("a destroyed buffer gives an error, and not the results of the run before", async (t) => {
  const model = await openOnGpu(t, dense.bytes);
  const x = uploaded(t, model.gpuDevice, dense.feeds(1).x);
  await model.run({ x });
  x.buffer.destroy();
  await assert.rejects(model.run({ x }), error("deviceFailed", /destroyed/));
});

test("on the CPU, gpuOutputs is ignored", async (t) => {
  const model = await openOnCpu(t, dense.bytes);
  const feeds = dense.feeds(1);
  assert.deepEqual(model.run(feeds, { gpuOutputs: true }), model.run(feeds));
});
