// Holds unmodified transformers.js with `device: "webgpu"` to the same on the CPU, on software
// drivers: in Node on Dawn, and in Chromium.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { cosine } from "../hub/tensors.mjs";
import { compareOutputs } from "../models/compare.mjs";
import { floats } from "../models/inputs.mjs";
import { libraryProject } from "./library_projects.mjs";

const project = await libraryProject("Fourlane");
const page = await project.openPage(undefined, { hasGpu: true });
after(() => page.close().then(project.remove));

const hosts = {
  Node: { call: project.onDawn, cpu: "cpu", tokens: 8 },
  // Its driver is ten times slower.
  Chromium: { call: page.call, cpu: "wasm", tokens: 3 },
};

const tensorOf = (list) => ({ y: floats([list.length], Float32Array.from(list)) });

for (const [host, { call, cpu, tokens }] of Object.entries(hosts)) {
  /** Returns what the GPU and the CPU give. */
  async function onBoth(task, setting) {
    const [actual, expected] = [
      await call(task, "webgpu", setting),
      await call(task, cpu, setting),
    ];
    assert.deepEqual([actual.device, expected.device], ["webgpu", "cpu"]);
    return [actual, expected];
  }

  test(`${host}: feature extraction, fp32`, async (t) => {
    const [actual, expected] = await onBoth("embed", "fp32");
    assert.ok(actual.dispatches > 0 && expected.dispatches === 0);
    assert.deepEqual([actual.submits, actual.readbacks], [1, 1]);
    const error = compareOutputs(
      tensorOf(actual.vectors.flat()),
      tensorOf(expected.vectors.flat()),
    );
    t.diagnostic(`${actual.dispatches} dispatches, ${error.toExponential(1)} of the range`);
  });

  test(`${host}: feature extraction, q8`, async (t) => {
    const [actual, expected] = await onBoth("embed", "q8");
    assert.ok(actual.dispatches > 0);
    // A number that rounds the other way moves a whole step. So the measure is quantization itself.
    const unquantized = await call("embed", cpu, "fp32");
    const distanceTo = ({ vectors }) =>
      Math.max(...vectors.map((vector, i) => 1 - cosine(vector, expected.vectors[i])));
    const [ours, ofQuantizing] = [actual, unquantized].map(distanceTo);
    const figures = `least cosine 1 - ${ours.toExponential(1)}, and fp32's 1 - ${ofQuantizing.toExponential(1)}`;
    assert.ok(ours < ofQuantizing, figures);
    t.diagnostic(`${actual.dispatches} dispatches, ${figures}`);
  });

  test(`${host}: text generation, q4, with the cache on the GPU`, async (t) => {
    const [actual, expected] = await onBoth("generate", tokens);
    assert.match(expected.text, /three, four/);
    assert.equal(actual.text, expected.text);
    assert.deepEqual(actual.caches, Array(60).fill("gpu-buffer"));
    assert.equal(actual.steps.length, tokens);
    for (const { dispatches, readbacks } of actual.steps)
      assert.deepEqual([dispatches > 0, readbacks], [true, 1]);
    assert.equal(actual.bytesLeft, 0);
    t.diagnostic(`${actual.text}. The last token: ${JSON.stringify(actual.steps.at(-1))}`);
  });
}
