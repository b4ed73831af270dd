// How far the engines may differ on a model in int8.
import { loadInOnnxRuntime, outputsIn, readModel } from "../../tests/models/engines.mjs";
import { quantizationNoise } from "../../tests/models/quantization_noise.mjs";
import { caseNamed, feedsInTurn } from "./cases.mjs";

/** @typedef {ReturnType<typeof quantizationNoise>[]} Noise For each of the inputs in turn. */

/**
 * @param {string} name The case.
 * @param {string} quantizedPath
 * @param {string} floatPath
 * @returns {Promise<Noise>}
 */
export async function measureNoise(name, quantizedPath, floatPath) {
  const noise = [];
  for (const feeds of feedsInTurn(caseNamed(name).feeds?.() ?? {})) {
    /** @param {string} path */
    const outputsOf = async (path) => outputsIn(loadInOnnxRuntime, await readModel(path), feeds);
    noise.push(quantizationNoise(await outputsOf(quantizedPath), await outputsOf(floatPath)));
  }
  return noise;
}
