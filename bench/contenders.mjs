// The engines that run every case.
import { loadInFourlane, loadInOnnxRuntime } from "../tests/models/engines.mjs";

/**
 * @typedef {import("../tests/models/engines.mjs").Loaded} Loaded
 * @typedef {(model: Uint8Array) => Promise<Loaded>} Contender
 */

/**
 * Fourlane comes first.
 * @param {import("../tests/models/engines.mjs").Simd} simd
 * @param {number} threads
 * @returns {Record<string, Contender>}
 */
export function contenders(simd, threads, ours = loadInFourlane) {
  return {
    Fourlane: (model) => ours(model, simd, threads),
    "onnxruntime-web": (model) => loadInOnnxRuntime(model, threads),
  };
}
