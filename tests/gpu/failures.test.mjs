// A GPU that fails gives a named error, and with "auto" the CPU takes over.
import assert from "node:assert/strict";
import { test } from "node:test";
import { countCalls } from "../../scripts/lib/gpu_calls.mjs";
import { compareOutputs } from "../models/compare.mjs";
import { integers } from "../models/inputs.mjs";
import { floats } from "../peer/tensors.mjs";
import { error } from "../support/engine.mjs";
import { counting, dawn, loadOnGpu, openOnCpu, openOnGpu } from "./dawn.mjs";
import { faultyDevice } from "./faulty_device.mjs";
import { assertAsOnCpu, decoder, dense, split, textNetwork } from "./small_models.mjs";
import { trace } from "./trace.mjs";

const noAdapter = { requestAdapter: async () => null };

for (const [title, gpu] of Object.entries({ "no WebGPU": undefined, "no adapter": noAdapter })) {
  test(`${title} gives noDevice, and with "auto" the CPU`, async (t) => {
    await assert.rejects(loadOnGpu(dense.bytes, { gpu }), error("noDevice"));
    const model = await openOnGpu(t, dense.bytes, { gpu, device: "auto" });
    assert.deepEqual([model.device, model.gpuDevice], ["cpu", undefined]);
    const running = model.run(dense.feeds(1), { gpuOutputs: true });
    assert.ok(running instanceof Promise);
    await assertAsOnCpu(await running, dense.bytes, dense.feeds(1));
  });
}

test("a device that there is not is refused", async () => {
  await assert.rejects(loadOnGpu(dense.bytes, { device: "cuda" }), error("badInput", /"cuda"/));
});

const lose = ({ device }) => device.destroy();

/** `isWarm` failures come after a run that worked. The next has more rows, and so allocates. */
const failures = {
  "a device lost before the first run": { code: "deviceLost", cause: lose },
  "a device lost between runs": { code: "deviceLost", cause: lose, isWarm: true },
  "a device lost during a run": {
    code: "deviceLost",
    cause: ({ faults }) => Object.assign(faults, { isLostAtSubmit: true }),
    isWarm: true,
  },
  "a failed allocation": {
    code: "outOfMemory",
    cause: ({ faults }) => Object.assign(faults, { buffersLeft: 0 }),
    isWarm: true,
  },
  "a shader that does not compile": {
    code: "deviceFailed",
    cause: ({ faults }) => Object.assign(faults, { spoilsShaders: true }),
  },
};
const manyRows = dense.feeds(2, 50_000);

async function failing(t, { bytes }, device, { cause, isWarm }) {
  const faulty = await faultyDevice(t);
  const model = await openOnGpu(t, bytes, { device, gpu: faulty.device });
  if (isWarm) await model.run(dense.feeds(1));
  assert.equal(model.device, "webgpu");
  cause(faulty);
  return model;
}

for (const [title, failure] of Object.entries(failures)) {
  test(`${title} gives ${failure.code} to each waiting run`, async (t) => {
    const model = await failing(t, dense, "webgpu", failure);
    const runs = [model.run(manyRows), model.run(manyRows)];
    await Promise.all(runs.map((run) => assert.rejects(run, error(failure.code))));
    assert.equal(model.device, "webgpu");
  });

  test(`${title} gives ${failure.code} when the outputs stay on the GPU`, async (t) => {
    const model = await failing(t, dense, "webgpu", failure);
    const reading = model.run(manyRows, { gpuOutputs: true }).then(({ y }) => y.read());
    await assert.rejects(reading, error(failure.code));
  });

  test(`after ${title}, "auto" goes on on the CPU`, async (t) => {
    const model = await failing(t, split, "auto", failure);
    const feeds = [manyRows, dense.feeds(3)];
    for (const [i, outputs] of (await Promise.all(feeds.map((each) => model.run(each)))).entries())
      await assertAsOnCpu(outputs, split.bytes, feeds[i]);
    assert.deepEqual([model.device, model.gpuDevice], ["cpu", undefined]);
    assert.equal((await counting(() => model.run(dense.feeds(4)))).submits, 0);
  });
}

test("whichever allocation fails, the run says so, and works once there is memory", async (t) => {
  const { device, faults } = await faultyDevice(t);
  const feeds = dense.feeds(1);
  let failed = 0;
  for (let hasFailed = true; hasFailed; failed += hasFailed) {
    const model = await loadOnGpu(split.bytes, { gpu: device });
    faults.buffersLeft = failed;
    const [outcome] = await Promise.allSettled([model.run(feeds)]);
    hasFailed = faults.buffersLeft < 0;
    faults.buffersLeft = Infinity;
    if (hasFailed) error("outOfMemory")(outcome.reason);
    await assertAsOnCpu(await model.run(feeds), split.bytes, feeds);
    model.dispose();
  }
  assert.ok(failed > 0);
});

test("a lost device is replaced, at the next load and once its loss has been told", async (t) => {
  const { gpu } = countCalls(dawn);
  const first = await openOnGpu(t, dense.bytes, { gpu });
  const lost = first.gpuDevice;
  lost.destroy();
  await assert.rejects(first.run(dense.feeds(1)), error("deviceLost"));
  const second = await openOnGpu(t, dense.bytes, { gpu });
  assert.notEqual(second.gpuDevice, lost);
  for (const model of [second, first])
    await assertAsOnCpu(await model.run(dense.feeds(1)), dense.bytes, dense.feeds(1));
});

test('with "auto", a cache that was lost with its device is not taken for an empty one', async (t) => {
  const { device } = await faultyDevice(t);
  const model = await openOnGpu(t, decoder.bytes, { device: "auto", gpu: device });
  const stateful = model.stateful(decoder.carry);
  await stateful.run(decoder.feeds(1, 4));
  device.destroy();
  for (const seed of [2, 3])
    await assert.rejects(stateful.run(decoder.feeds(seed)), error("deviceLost"));
  stateful.reset();
  const onCpu = (await openOnCpu(t, decoder.bytes)).stateful(decoder.carry);
  for (const feeds of [decoder.feeds(1, 4), decoder.feeds(2)])
    compareOutputs(await stateful.run(feeds), onCpu.run(feeds), 1e-4);
});

for (const device of ["webgpu", "auto"]) {
  test(`with "${device}", a bad index gives badIndex, and the GPU goes on`, async (t) => {
    const { bytes, feeds } = textNetwork;
    const model = await openOnGpu(t, bytes, { device });
    // Before there is a plan, and with one. The last is 5 in its low 32 bits.
    for (const id of [20, -21, 2 ** 32 + 5]) {
      const bad = feeds(4);
      bad.ids.data[3] = BigInt(id);
      await assert.rejects(model.run(bad), error("badIndex"));
      await assertAsOnCpu(await model.run(feeds(1)), bytes, feeds(1));
    }
    assert.equal(model.device, "webgpu");
  });
}

test("an index that the GPU has computed is checked too", async (t) => {
  const bytes = trace({ x: ["float32", [3]] }, (op) => ({
    y: op("Gather", floats(5, 4), op("Cast", op("Mul", "x", 2), { to: 6 })),
  }));
  const model = await openOnGpu(t, bytes);
  await assertAsOnCpu(await model.run({ x: [0, 2, -1] }), bytes, { x: [0, 2, -1] });
  await assert.rejects(model.run({ x: [0, 3, 1] }), error("badIndex"));
});

test("a bad label gives badLabel", async (t) => {
  const inputs = { x: ["float32", [2, 3]], labels: ["int64", [2]] };
  const bytes = trace(inputs, (op) => ({ loss: op("SoftmaxCrossEntropyLoss", "x", "labels") }));
  const model = await openOnGpu(t, bytes);
  const feeds = (label) => ({ x: floats(2, 3), labels: integers([2], [0, label]) });
  await model.run(feeds(2));
  await assert.rejects(model.run(feeds(3)), error("badLabel"));
});
