// What the tests of training share.
import assert from "node:assert/strict";
import { join } from "node:path";
import { hubPython } from "../../scripts/lib/hub_models.mjs";
import { attempt, capture } from "../../scripts/lib/process.mjs";
import { compareOutputs } from "../models/compare.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { checkOnnx } from "../support/onnx_checker.mjs";
import { openInFourlane, openInOnnxRuntime, withModel } from "./engines.mjs";
import { argmax, unstack } from "./tensors.mjs";
import { describeError } from "./trial.mjs";

/** Files of Debian's fortunes, each of about the same size. */
export const subjects = ["education", "food", "law", "love", "sports"];

const attemptExample = (name, args) => attempt([process.execPath, `examples/${name}.mjs`, ...args]);

/** Returns the accuracy that the example prints, as a share. */
export async function runExample(t, name, ...args) {
  const { ok, stdout, output } = await attemptExample(name, args);
  assert.ok(ok, output);
  assert.match(output, /\] 100%/);
  t.diagnostic(stdout.trim().replaceAll("\n", " | "));
  return Number(/accuracy: (.+)%/.exec(stdout)[1]) / 100;
}

export async function assertExplains(pattern, name, ...args) {
  const { ok, output } = await attemptExample(name, args);
  assert.ok(!ok, output);
  assert.match(output, pattern);
  assert.doesNotMatch(output, /^ +at /m);
}

export const runPython = async (script, path) =>
  capture([await hubPython(), `scripts/hub/${script}.py`, path]);

export const runInOnnxRuntime = (path, feeds) =>
  withModel(openInOnnxRuntime, path, ({ run }) => run(feeds));

export const countRight = (logits, examples) =>
  unstack(logits).filter((row, i) => argmax(row) === examples[i].label).length;

/** The export must pass ONNX's checker, and give what the trainer does in both engines. */
export async function checkExport(t, trainer, outputs, feeds, tolerance = 1e-4) {
  const path = join(temporaryFolder(t, { "model.onnx": trainer.toOnnx(outputs) }), "model.onnx");
  await checkOnnx(path);
  const expected = trainer.evaluate(feeds, outputs);
  compareOutputs(await withModel(openInFourlane, path, ({ run }) => run(feeds)), expected, 1e-4);
  const actual = await runInOnnxRuntime(path, feeds);
  t.diagnostic(describeError(compareOutputs(actual, expected, tolerance)));
  return actual;
}
