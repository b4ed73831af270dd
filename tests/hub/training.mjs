// What the tests of training share.
import assert from "node:assert/strict";
import { hubPython } from "../../scripts/lib/hub_models.mjs";
import { attempt, capture } from "../../scripts/lib/process.mjs";
import { openInOnnxRuntime, withModel } from "./engines.mjs";
import { argmax, unstack } from "./tensors.mjs";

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
