// The engines that run every case.
import * as fourlane from "fourlane";
import { inFourlane } from "../tests/models/adapters.mjs";
import { loadInOnnxRuntime } from "../tests/models/engines.mjs";

/**
 * @typedef {import("../tests/models/engines.mjs").Loaded} Loaded
 * @typedef {(model: Uint8Array) => Promise<Loaded>} Contender
 */

/**
 * Fourlane comes first. Another build of it takes the place of all the peers, so that each of the
 * two always runs right after the other.
 * @param {import("./cases.mjs").Listed} found
 * @param {import("./hosts.mjs").Request} request
 * @returns {Promise<Record<string, Contender>>}
 */
export async function contenders({ ours = inFourlane, peers }, { simd, threads, otherBuild }) {
  /** @param {typeof fourlane} build @returns {Contender} */
  const using = (build) => (model) => ours(build, model, { simd, threads });
  if (otherBuild) {
    const other = await import(`${otherBuild}index.js`);
    return { Fourlane: using(fourlane), "Other build": using(other) };
  }
  return {
    Fourlane: using(fourlane),
    "onnxruntime-web": (model) => loadInOnnxRuntime(model, threads),
    ...(threads === 1 && peers),
  };
}
