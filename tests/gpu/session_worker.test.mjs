// What Dawn has on this thread does not cross to a worker. tests/browser has a worker on a GPU.
import assert from "node:assert/strict";
import { test } from "node:test";
import { load } from "fourlane/worker";
import { error, testedBuild } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { gpu, openOnGpu } from "./dawn.mjs";

const bytes = writeOnnx({
  inputs: { x: ["float32", ["n"]] },
  outputs: { y: ["float32", ["n"]] },
  nodes: [{ op: "Neg", inputs: ["x"], outputs: ["y"] }],
});

test("a worker refuses a GPU and its buffers, and goes on", async (t) => {
  await assert.rejects(load(bytes, { device: "auto", gpu }), error("badInput", /gpu.*worker/));
  const { y } = await (await openOnGpu(t, bytes)).run({ x: [1] }, { gpuOutputs: true });
  const model = await load(bytes, testedBuild);
  t.after(() => model.dispose());
  const refusal = error("badInput", /GPU buffer.*worker/);
  for (const x of [y, { shape: [1], buffer: y.buffer }])
    await assert.rejects(model.run({ x }), refusal);
  await assert.rejects(model.run({ x: [1] }, { gpuOutputs: true }), refusal);
  assert.deepEqual([...(await model.run({ x: await y.read() })).y.data], [1]);
});
