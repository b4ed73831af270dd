// The cases of tests/backend that pass on the CPU, at the same tolerances.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { InferenceSession, Tensor } from "fourlane";
import {
  backendFolder,
  backendTolerance,
  fieldCases,
  fieldFolder,
  fieldTolerance,
  isCoreCase,
  notPassing,
} from "../backend/cases.mjs";
import { assertValues, runCase } from "../backend/run_case.mjs";
import { counting, fallbacks, installInNavigator, loadOnGpu } from "./dawn.mjs";
import { sample } from "./sample.mjs";

installInNavigator();

const mapValues = (record, convert) =>
  Object.fromEntries(Object.entries(record).map(([name, value]) => [name, convert(value)]));
const toSession = ({ type, data, shape }) => new Tensor(type, data, shape);
const fromSession = ({ type, data, dims }) => ({
  type,
  shape: [...dims],
  data: type === "float16" ? new Uint16Array(data.buffer, data.byteOffset, data.length) : data,
});

async function loadSession(path) {
  const session = await InferenceSession.create(path, { executionProviders: ["webgpu"] });
  return {
    inputs: session.inputMetadata,
    outputs: session.outputMetadata,
    run: async (feeds) => mapValues(await session.run(mapValues(feeds, toSession)), fromSession),
    dispose: () => session.release(),
  };
}

/** Returns whether the GPU did all of the work. */
async function check(folder, tolerance) {
  let placement;
  let hasOtherForms;
  async function load(path) {
    const model = await loadOnGpu(path);
    hasOtherForms = [...model.inputs, ...model.outputs].some(
      ({ container, type }) => container || type.endsWith("int4"),
    );
    async function run(feeds) {
      const outputs = await model.run(feeds);
      placement = model.placement;
      return outputs;
    }
    return { inputs: model.inputs, outputs: model.outputs, run, dispose: () => model.dispose() };
  }
  const direct = await counting(() => runCase({ load }, folder));
  // InferenceSession has other forms for these, and its own tests of them.
  const inSession = hasOtherForms
    ? direct
    : await counting(() => runCase({ load: loadSession }, folder));
  if (tolerance) for (const { result } of [direct, inSession]) assertValues(result, tolerance);
  assert.equal(inSession.dispatches > 0, direct.dispatches > 0);
  return fallbacks(placement).length === 0 && direct.dispatches > 0;
}

/** Fallback alone would pass every case, so a share of them must stay on the GPU. */
function testCases(kind, cases, leastShare) {
  let onGpu = 0;
  for (const { name, folder, tolerance } of cases) {
    test(name, async () => {
      const isOnGpu = await check(join(folder, name), tolerance);
      assert.ok(isOnGpu || !isCoreCase(name), "a core operator ran on the CPU");
      onGpu += isOnGpu;
    });
  }
  test(`the GPU did all the work of at least ${leastShare * 100}% of ${kind}`, (t) => {
    t.diagnostic(`${onGpu} of ${cases.length}`);
    assert.ok(onGpu >= leastShare * cases.length, `${onGpu} of ${cases.length}`);
  });
}

const onnxCases = readdirSync(backendFolder)
  .filter((name) => [undefined, "random"].includes(notPassing.get(name)))
  .map((name) => ({
    name,
    folder: backendFolder,
    // A random result has only its type and shape to check.
    tolerance: notPassing.has(name) ? undefined : backendTolerance(name),
  }));

testCases("ONNX's cases", sample(onnxCases, 17), 0.4);
testCases(
  "the field cases",
  fieldCases.map((name) => ({ name, folder: fieldFolder, tolerance: fieldTolerance(name) })),
  0.4,
);
