// Does a model's task on an engine. A task gets `load(path)`, which gives an async `run(feeds)`,
// and throws if its answer is wrong.
import assert from "node:assert/strict";
import { basename } from "node:path";
import { test } from "node:test";
import { compareOutputs } from "../models/compare.mjs";
import { openInFourlane, openInOnnxRuntime } from "./engines.mjs";

/** The folders into which PyTorch's two exporters write. */
export const exporters = ["dynamo", "torchscript"];

const engines = { Fourlane: openInFourlane, onnxruntime: openInOnnxRuntime };

export const describeError = (error) => `largest error: ${error.toExponential(1)} of the range`;

/** Returns every run that the task made, as `{ file, outputs }`. */
export async function perform(engine, task) {
  const models = [];
  const runs = [];
  async function load(path, fourlaneOptions) {
    const model = await engines[engine](path, fourlaneOptions);
    models.push(model);
    return async (feeds) => {
      // The exporters differ in which unread inputs they drop.
      const read = Object.fromEntries(model.inputs.map(({ name }) => [name, feeds[name]]));
      const outputs = await model.run(read);
      runs.push({ file: basename(path), outputs });
      return outputs;
    };
  }
  try {
    await task(load);
  } catch (cause) {
    throw new Error(`on ${engine}: ${cause.message}`, { cause });
  } finally {
    for (const model of models) await model.dispose();
  }
  return runs;
}

/**
 * Both engines must do the task, and agree on every output of every run. Each is fed its own
 * results from run to run, so that errors can build up.
 */
export function testOnBothEngines(title, task) {
  test(title, async (t) => {
    const expected = await perform("onnxruntime", task);
    const actual = await perform("Fourlane", task);
    const errors = expected.map(({ file, outputs }, i) => {
      try {
        return compareOutputs(actual[i].outputs, outputs);
      } catch (cause) {
        throw new Error(`run ${i}, of ${file}: ${cause.message}`, { cause });
      }
    });
    assert.equal(actual.length, expected.length);
    t.diagnostic(describeError(Math.max(...errors)));
  });
}
