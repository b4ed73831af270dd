// Compares the logits of a statically quantized classifier, which lie on a grid of 256 steps.
import assert from "node:assert/strict";
import { openInFourlane, openInOnnxRuntime, withModel } from "./engines.mjs";

const fewSteps = 3;

function stepOf({ data }) {
  const levels = [...new Set(data)].sort((a, b) => a - b);
  assert.ok(levels.length > 50 && levels.length <= 256, `there are ${levels.length} levels`);
  return Math.min(...levels.slice(1).map((level, i) => level - levels[i]));
}

/**
 * Returns Fourlane's logits. They must be within a few steps of onnxruntime's. Where the network
 * magnifies rounding, it is enough that they are nearer to those than its own are to float32.
 */
export async function checkedLogits(t, { path, floatPath, feeds }) {
  const logitsIn = (open, file) =>
    withModel(open, file, async ({ run }) => (await run(feeds)).logits);
  const inFloat = await logitsIn(openInOnnxRuntime, floatPath);
  const theirs = await logitsIn(openInOnnxRuntime, path);
  const ours = await logitsIn(openInFourlane, path);
  assert.deepEqual(ours.shape, theirs.shape);
  const step = stepOf(theirs);
  const [apart, noise] = [ours, inFloat].map(({ data }) =>
    Math.round(Math.max(...data.map((value, i) => Math.abs(value - theirs.data[i]))) / step),
  );
  const figures = `at most ${apart} step(s) from onnxruntime, which is ${noise} from float32`;
  t.diagnostic(figures);
  assert.ok(apart <= fewSteps || apart < noise, figures);
  return ours;
}
