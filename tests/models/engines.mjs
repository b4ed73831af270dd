// Fourlane and its peer, on one thread unless told otherwise, in Node and in a page.
import * as fourlane from "fourlane";
import * as ort from "onnxruntime-web";
import { configureOnnxRuntimeWeb, inFourlane, inOnnxRuntimeWeb } from "./adapters.mjs";

export { readModel } from "./read_model.mjs";

/**
 * @typedef {import("fourlane").PlainTensor} Tensor
 * @typedef {Record<string, Tensor>} Tensors
 * @typedef {"simd128" | "relaxed"} Simd
 *
 * @typedef {object} Job A model with its inputs, already in the form that the engine wants.
 * @property {() => unknown} run Runs as a user would. Returns a promise only if the engine does.
 * @property {() => Promise<Tensors>} outputs Runs, and converts the result.
 *
 * @typedef {{ prepare(feeds: Tensors): Job, dispose(): unknown }} Loaded
 */

// For the modules that make sessions of their own.
configureOnnxRuntimeWeb(ort, 1);

/** @param {Uint8Array} bytes @param {Simd | undefined} simd */
export function loadInFourlane(bytes, simd, threads = 1) {
  return inFourlane(fourlane, bytes, { simd, threads });
}

/** Every call in a process or page must name the same count. @param {Uint8Array} bytes */
export function loadInOnnxRuntime(bytes, threads = 1) {
  return inOnnxRuntimeWeb(ort, bytes, threads);
}

/**
 * Loads a model for a single run.
 * @param {(bytes: Uint8Array) => Promise<Loaded>} load
 * @param {Uint8Array} bytes
 * @param {Tensors} feeds
 */
export async function outputsIn(load, bytes, feeds) {
  const model = await load(bytes);
  try {
    return await model.prepare(feeds).outputs();
  } finally {
    await model.dispose();
  }
}
