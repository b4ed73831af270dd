// What the guides' code takes for granted, as globals. It runs in a project that has the package.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { init } from "fourlane";

const noise = (length) => Float32Array.from({ length }, (_, i) => Math.sin(i));
const pixels = noise(3 * 224 * 224);

/** A class stands for any object of it. */
function claim(actual, expected) {
  if (typeof expected === "function") return assert.ok(actual instanceof expected);
  if (typeof expected !== "object" || expected === null) return assert.equal(actual, expected);
  assert.deepEqual(Object.keys(actual), Object.keys(expected));
  for (const key of Object.keys(expected)) claim(actual[key], expected[key]);
}

Object.assign(globalThis, {
  claim,
  engine: await init(),
  pixels,
  photo: { width: 320, height: 240, data: new Uint8Array(320 * 240 * 3) },
  mean: [0.485, 0.456, 0.406],
  std: [0.229, 0.224, 0.225],
  feeds: { input: pixels },
  signal: new AbortController().signal,
  modelBytes: readFileSync("model.onnx"),
  miniLmBytes: readFileSync("minilm.onnx"),
  languageModelBytes: readFileSync("language_model/onnx/model.onnx"),
  weightsBlob: new Blob([]),
  frame: [[...noise(576)]],
  weights: noise(7840),
  images: noise(2 * 784),
  heldOut: noise(784),
  classes: [3, 7],
});
