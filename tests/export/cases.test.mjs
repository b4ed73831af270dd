// Puts ONNX's own cases through a graph and toOnnx, which meets nearly every operator.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { backendFolder, fieldFolder, notPassing } from "../backend/cases.mjs";
import { assertValues, pairsOf, stored } from "../backend/run_case.mjs";
import { loadInOnnxRuntime } from "../models/engines.mjs";
import { error, startEngine } from "../support/engine.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { checkOnnx } from "../support/onnx_checker.mjs";

const engine = await startEngine();
const tolerance = { rtol: 1e-3, atol: 1e-5 };

/** The written file has only the inputs that it needs, so it has feeds of its own. */
function rewrite(folder) {
  const original = readFileSync(join(folder, "model.onnx"));
  const before = engine.loadSync(original);
  const g = engine.graph(original);
  // Maps cannot be written.
  const outputs = before.outputs.filter((port) => !port.keyType).map(({ name }) => name);
  const written = g.toOnnx(Object.fromEntries(outputs.map((name) => [name, g.value(name)])));
  const after = engine.loadSync(written);
  const inputs = stored(join(folder, "test_data_set_0"), "input", before.inputs);
  const feeds = Object.fromEntries(
    inputs.map(({ name, tensor }, i) => [name || before.inputs[i].name, tensor]),
  );
  const needed = Object.fromEntries(after.inputs.map(({ name }) => [name, feeds[name]]));
  const [expected, actual] = [before.run(needed, { outputs }), after.run(needed)];
  for (const each of [before, g, after]) each.dispose();
  return { original, written, feeds, needed, expected, actual };
}

const paired = (actual, expected) =>
  Object.entries(expected).flatMap(([name, value]) => pairsOf(actual[name], value));

async function checkInPeer(bytes, feeds, expected) {
  const peer = await loadInOnnxRuntime(bytes);
  try {
    assertValues(paired(await peer.prepare(feeds).outputs(), expected), tolerance);
  } finally {
    await peer.dispose();
  }
}

/** These become operators of the engine's own, which a file cannot hold. */
const isUnwritable = (name) => /label_encoder|tree_ensemble|^(tree|svm)_/.test(name);

const files = {};
let agreeing = 0;

for (const parent of [backendFolder, fieldFolder]) {
  for (const name of readdirSync(parent)) {
    if (notPassing.has(name) || name === "README.md") continue;
    test(name, async () => {
      if (isUnwritable(name)) {
        assert.throws(() => rewrite(join(parent, name)), error("unsupported", /cannot be written/));
        return;
      }
      const { original, written, feeds, needed, expected, actual } = rewrite(join(parent, name));
      if (parent === backendFolder) files[name] = written;
      assertValues(paired(actual, expected), tolerance);
      try {
        await checkInPeer(original, feeds, expected);
      } catch {
        return;
      }
      await checkInPeer(written, needed, expected);
      agreeing++;
    });
  }
}

test("onnxruntime ran most of them, and all pass ONNX's checker", async (t) => {
  t.diagnostic(`${agreeing} ran in onnxruntime, of ${Object.keys(files).length}`);
  assert.ok(agreeing > 1200, `${agreeing}`);
  const folder = temporaryFolder(t, files);
  await checkOnnx(...Object.keys(files).map((name) => join(folder, name)));
});
