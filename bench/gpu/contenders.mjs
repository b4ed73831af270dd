// The engines that run a model on the GPU, behind one interface.
import { load } from "fourlane";
import { cacheAsState } from "../../tests/models/decoding.mjs";
import { captured, ours, peer } from "./names.mjs";
import { inPeer, inPeerWithCapture } from "./peer.mjs";

/**
 * @typedef {import("./cases.mjs").Tensors} Tensors
 * @typedef {import("../../tests/models/decoding.mjs").Inputs} Inputs
 * @typedef {import("./cases.mjs").Case & { bytes: Uint8Array, inputs: Inputs }} Work
 *
 * @typedef {object} Engine It keeps a language model's cache.
 * @property {import("../../tests/models/decoding.mjs").Run} run Takes and gives tensors on the CPU.
 * @property {() => void} reset Empties the cache. It comes before the first run.
 * @property {() => string | undefined} [remark] What a reader of its figures should know.
 *
 * @typedef {(work: Work) => Promise<Engine>} Contender
 */

/** @param {import("fourlane").Model | import("fourlane").DeviceModel} model @returns {Engine} */
export function engineOf(model) {
  const carry = cacheAsState(model.inputs);
  const decoder = Object.keys(carry).length > 0 ? model.stateful(carry) : undefined;
  return {
    run: async (feeds) => /** @type {Tensors} */ (await (decoder ?? model).run(feeds)),
    reset: () => decoder?.reset(),
    remark() {
      const kinds = new Set(model.placement.map(({ opType }) => opType));
      if (kinds.size === 0) return undefined;
      return `ran ${model.placement.length} node(s) on the CPU: ${[...kinds].join(", ")}`;
    },
  };
}

/**
 * Fourlane comes first.
 * @param {import("./cases.mjs").Case} found
 * @returns {Record<string, Contender>}
 */
export function contenders({ feeds }) {
  return {
    [ours]: async ({ bytes }) => engineOf(await load(bytes, { device: "webgpu" })),
    [peer]: inPeer,
    // The shapes of decoding change with every token.
    ...(feeds && { [captured]: (work) => inPeerWithCapture(work, feeds()) }),
  };
}
