// InferenceSession on the GPU. The tests share `env` and one device, so their order matters.
import assert from "node:assert/strict";
import { test } from "node:test";
import { env, InferenceSession, Tensor } from "fourlane";
import * as peer from "onnxruntime-web";
import { error } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import {
  counting,
  counts,
  dispatching,
  GPUBufferUsage,
  GPUMapMode,
  installInNavigator,
  plainDevice,
} from "./dawn.mjs";

installInNavigator();
env.wasm.numThreads = 1;

const bytes = writeOnnx({
  inputs: { x: ["float32", ["n"]] },
  outputs: { y: ["float32", ["n"]], constructor: ["float32", ["n"]] },
  nodes: [
    { op: "Neg", inputs: ["x"], outputs: ["y"] },
    { op: "Mul", inputs: ["x", "x"], outputs: ["constructor"] },
  ],
});
const x = new Tensor("float32", [1, -2, 3]);
const onGpu = { preferredOutputLocation: "gpu-buffer" };
const { STORAGE, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;

async function open(t, options, source = bytes) {
  const session = await InferenceSession.create(source, {
    executionProviders: ["webgpu"],
    ...options,
  });
  t.after(() => session.release());
  return session;
}

function bufferOf(values, usage = STORAGE | COPY_SRC | COPY_DST) {
  const { device } = env.webgpu;
  const buffer = device.createBuffer({ size: 4 * values.length, usage });
  if (usage & COPY_DST) device.queue.writeBuffer(buffer, 0, Float32Array.from(values));
  return buffer;
}

async function valuesIn(buffer, length) {
  const { device } = env.webgpu;
  const copy = device.createBuffer({ size: 4 * length, usage: MAP_READ | COPY_DST });
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(buffer, 0, copy, 0, copy.size);
  device.queue.submit([encoder.finish()]);
  await copy.mapAsync(GPUMapMode.READ);
  const values = [...new Float32Array(copy.getMappedRange())];
  copy.destroy();
  return values;
}

const locationsOf = (results) => Object.values(results).map(({ location }) => location);

test("the first provider that Fourlane has decides the device", async (t) => {
  const warn = t.mock.method(console, "warn");
  for (const [executionProviders, device] of [
    [["webgpu"], "webgpu"],
    [[{ name: "webgpu", preferredLayout: "NHWC" }, "wasm"], "webgpu"],
    [["cuda", { name: "webnn" }, "webgpu", "cpu"], "webgpu"],
    [["wasm", "webgpu"], "cpu"],
    [[{ name: "cpu" }, "webgpu"], "cpu"],
    [["webgl", null], "cpu"],
    [undefined, "cpu"],
  ]) {
    const session = new Proxy(await open(t, { executionProviders }), {});
    const { result, dispatches } = await counting(() => session.run({ x, unused: x }));
    assert.deepEqual(
      [session.device, dispatches > 0, result.y.location, [...result.y.data]],
      [device, device === "webgpu", "cpu", [-1, 2, -3]],
      JSON.stringify(executionProviders),
    );
  }
  assert.equal(warn.mock.callCount(), 0);
});

test("an input that has a default may be fed", async (t) => {
  const model = writeOnnx({
    inputs: { x: ["float32", [3]], k: ["float32", []] },
    outputs: { y: ["float32", [3]] },
    constants: { k: { type: "float32", shape: [], data: Float32Array.of(2) } },
    nodes: [{ op: "Mul", inputs: ["x", "k"], outputs: ["y"] }],
  });
  const session = await open(t, {}, model);
  const k = new Tensor("float32", [10], []);
  assert.deepEqual([...(await session.run({ x })).y.data], [2, -4, 6]);
  assert.deepEqual([...(await session.run({ x, k })).y.data], [10, -20, 30]);
});

test("outputs stay on the GPU, all or by name", async (t) => {
  const all = await open(t, onGpu);
  const { result, readbacks } = await counting(() => all.run({ x }));
  assert.deepEqual([locationsOf(result), readbacks], [["gpu-buffer", "gpu-buffer"], 0]);
  assert.deepEqual(await valuesIn(result.y.gpuBuffer, 3), [-1, 2, -3]);
  assert.deepEqual(locationsOf(await all.run({ x }, ["y"])), ["gpu-buffer"]);

  const preferredOutputLocation = { y: "gpu-buffer", absent: "gpu-buffer" };
  const some = await open(t, { preferredOutputLocation });
  assert.deepEqual(locationsOf(await some.run({ x })), ["gpu-buffer", "cpu"]);
  assert.deepEqual([...(await some.run({ x }, ["constructor"])).constructor.data], [1, 4, 9]);

  const onCpu = await open(t, { ...onGpu, executionProviders: ["wasm"] });
  assert.deepEqual([...(await onCpu.run({ x })).y.data], [-1, 2, -3]);
  await assert.rejects(onCpu.run({ x: result.y }), error("badInput", /getData/));
});

test("an output gives its data, and keeps its buffer unless it is released", async (t) => {
  const { y, constructor: square } = await (await open(t, onGpu)).run({ x });
  assert.deepEqual([y instanceof Tensor, y.type, y.dims, y.size], [true, "float32", [3], 3]);
  assert.throws(() => y.data, error("badInput", /on the GPU.*getData/));
  assert.deepEqual([...(await y.getData())], [-1, 2, -3]);
  assert.deepEqual([y.location, [...y.data]], ["cpu", [-1, 2, -3]]);
  assert.deepEqual(await valuesIn(y.gpuBuffer, 3), [-1, 2, -3]);
  assert.deepEqual([...(await square.getData(true))], [1, 4, 9]);
  assert.throws(() => square.gpuBuffer, error("badInput", /on the CPU/));
  assert.deepEqual([...square.data], [1, 4, 9]);
});

test("each type comes back from the GPU as it does from the CPU", async (t) => {
  for (const [type, to] of Object.entries({ float16: 10, int64: 7, int8: 3, bool: 9 })) {
    const model = writeOnnx({
      inputs: { x: ["float32", [3]] },
      outputs: { y: [type, [3]] },
      nodes: [{ op: "Cast", inputs: ["x"], outputs: ["y"], attributes: { to } }],
    });
    const { y } = await (await open(t, onGpu, model)).run({ x });
    const expected = await (await open(t, { executionProviders: [] }, model)).run({ x });
    assert.equal(y.location, "gpu-buffer");
    assert.deepEqual(await y.getData(true), expected.y.data, type);
  }
});

test("outputs feed later runs and other sessions, with no read-back and no growth", async (t) => {
  const sessions = [await open(t, onGpu), await open(t, onGpu)];
  let { y } = await sessions[0].run({ x }, ["y"]);
  async function tenRuns() {
    for (let i = 0; i < 10; i++) {
      const before = y;
      ({ y } = await sessions[i % 2].run({ x: before }, ["y"]));
      before.dispose();
    }
  }
  await tenRuns();
  const before = counts.liveBytes;
  const { readbacks, liveBytes, dispatches } = await counting(tenRuns);
  assert.deepEqual([readbacks, liveBytes, dispatches], [0, before, 10]);
  assert.deepEqual([...(await y.getData(true))], [-1, 2, -3]);
});

test("the caller's buffer is fed, in a tensor of any maker", async (t) => {
  const session = await open(t);
  const copy = await import(new URL("../../dist/onnxruntime.js?copy", import.meta.url));
  const buffer = bufferOf([5, 6]);
  for (const maker of [Tensor, copy.Tensor, peer.Tensor]) {
    const given = maker.fromGpuBuffer(buffer, { dataType: "float32", dims: [2] });
    assert.deepEqual([...(await session.run({ x: given })).y.data], [-5, -6]);
    given.dispose();
    await assert.rejects(session.run({ x: given }), /disposed/);
  }
  assert.deepEqual(await valuesIn(buffer, 2), [5, 6]);
  const tooLong = Tensor.fromGpuBuffer(buffer, { dims: [3] });
  await assert.rejects(session.run({ x: tooLong }), { name: "FourlaneError" });
});

test("a tensor among the fetches is filled where it is", async (t) => {
  const session = await open(t, { preferredOutputLocation: { constructor: "gpu-buffer" } });
  const y = Tensor.fromGpuBuffer(bufferOf([0, 0, 0, 7]), { dims: [3] });
  const square = new Tensor("float32", [0, 0, 0]);
  const results = await session.run({ x }, { y, constructor: square });
  assert.ok(results.y === y && results.constructor === square);
  assert.deepEqual(await valuesIn(y.gpuBuffer, 4), [-1, 2, -3, 7]);
  assert.deepEqual([...square.data], [1, 4, 9]);

  const misfits = [
    [bufferOf([0, 0]), [2], error("badShape", /"y"/)],
    [bufferOf([0, 0]), [3], error("badInput", /"y".*does not fit/)],
    [bufferOf([0, 0, 0], STORAGE), [3], error("badInput", /"y".*CopyDst/)],
  ];
  async function refuseAll() {
    for (const [buffer, dims, expected] of misfits) {
      const fetches = { y: Tensor.fromGpuBuffer(buffer, { dims }), constructor: null };
      await assert.rejects(session.run({ x }, fetches), expected);
    }
  }
  await refuseAll();
  const before = counts.liveBytes;
  await refuseAll();
  assert.deepEqual([counts.liveBytes, session.device], [before, "webgpu"]);
});

test("a session takes the caller's device, from its provider or from env", async (t) => {
  const shared = env.webgpu.device;
  for (const way of ["provider", "env"]) {
    const device = await plainDevice();
    if (way === "env") env.webgpu.device = device;
    const provider = { name: "webgpu", device: way === "provider" ? device : undefined };
    const session = await open(t, { executionProviders: [provider] });
    assert.equal(env.webgpu.device, way === "env" ? device : shared);
    const submit = t.mock.method(device.queue, "submit");
    assert.deepEqual([...(await session.run({ x })).y.data], [-1, 2, -3]);
    assert.ok(submit.mock.callCount() > 0);
  }
  env.webgpu.device = shared;
});

test("a session outlives its device on the CPU, and the next gets a new one", async (t) => {
  const session = await open(t, onGpu);
  const lost = env.webgpu.device;
  lost.destroy();
  await lost.lost;
  assert.deepEqual([...(await session.run({ x })).y.data], [-1, 2, -3]);
  assert.equal(session.device, "cpu");

  const next = await open(t);
  assert.notEqual(env.webgpu.device, lost);
  assert.deepEqual([...(await dispatching(() => next.run({ x }))).y.data], [-1, 2, -3]);
});
