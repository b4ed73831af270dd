// Races one case on the host that loads this module.
import { compareOutputs } from "../tests/models/compare.mjs";
import { readModel } from "../tests/models/engines.mjs";
import { cases } from "./cases.mjs";
import { contenders } from "./contenders.mjs";
import { race } from "./race.mjs";

/**
 * @typedef {object} Request
 * @property {string} name The case.
 * @property {Record<string, string>} models Paths or URLs, by name.
 * @property {import("../tests/models/engines.mjs").Simd} simd
 * @property {number} rounds
 */

/**
 * Returns milliseconds by contender, having checked that they agree.
 * @param {Request} request
 */
export async function measure({ name, models, simd, rounds }) {
  const found = cases.find((candidate) => candidate.name === name);
  if (!found) throw new Error(`no case is called "${name}"`);
  const { model, feeds, peers } = found;
  const bytes = typeof model === "string" ? await readModel(models[model]) : model();
  const loaded = [];
  try {
    /** @type {Record<string, () => unknown>} */
    const runs = {};
    let ours;
    for (const [contender, load] of Object.entries({ ...contenders(simd, found.ours), ...peers })) {
      const engine = await load(bytes);
      loaded.push(engine);
      const job = engine.prepare(feeds());
      const outputs = await job.outputs();
      if (ours) compareOutputs(ours, outputs);
      ours ??= outputs;
      runs[contender] = job.run;
    }
    return await race(runs, rounds);
  } finally {
    for (const engine of loaded) await engine.dispose();
  }
}
