// Judges a float32 result against float64, by a bound that follows from the model and its feeds.
import assert from "node:assert/strict";
import { join } from "node:path";
import { onnxPython } from "../../scripts/lib/models.mjs";
import { capture } from "../../scripts/lib/process.mjs";
import { assertClose } from "../support/engine.mjs";
import { temporaryFolder } from "../support/files.mjs";

/** The reference rounds once in each node, but a kernel rounds after each of its operations. */
const margin = 4;

/**
 * Returns `{ shape, data, roundingError }` for each output. `data` is computed in float64, and
 * `roundingError` is how far it moves when the result of each node is off by a float32 rounding.
 */
export async function float64Reference(t, modelBytes, feeds) {
  const json = JSON.stringify(feeds, (key, value) => (key === "data" ? [...value] : value));
  const folder = temporaryFolder(t, { "model.onnx": modelBytes, "feeds.json": json });
  const script = join(import.meta.dirname, "float64_reference.py");
  const command = [await onnxPython(), script, "model.onnx", "feeds.json"];
  return JSON.parse(await capture(command, { cwd: folder }));
}

/** `expected` is one output of `float64Reference`. */
export function assertWithinRounding(actual, expected) {
  assert.deepEqual(actual.shape, expected.shape);
  assertClose(actual.data, expected.data, 0, margin * expected.roundingError);
}
