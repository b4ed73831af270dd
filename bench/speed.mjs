// Races one case on the host that loads this module.
import { init } from "fourlane";
import { compareOutputs } from "../tests/models/compare.mjs";
import { loadInFourlane, readModel } from "../tests/models/engines.mjs";
import { cases } from "./cases.mjs";
import { contenders } from "./contenders.mjs";
import { loadInLiteRt } from "./litert.mjs";
import { race } from "./race.mjs";

/** The wanted build, or the one that this host can run. @param {string} wanted */
export async function buildFor(wanted) {
  return wanted === "relaxed" ? (await init({ threads: 1 })).info.simd : wanted;
}

/**
 * Returns milliseconds by contender, having checked that they agree.
 * @param {import("./hosts.mjs").Request} request
 */
export async function measureSpeed(request) {
  const { name, models, liteRt, otherBuild, simd, threads, rounds } = request;
  const found = cases.find((candidate) => candidate.name === name);
  if (!found?.model || !found.feeds) throw new Error(`no case is called "${name}"`);
  const { model, feeds, feedsFile, floatModel, tflite } = found;
  const bytes = typeof model === "string" ? await readModel(models[model]) : model();
  const file = feedsFile ? await readModel(models[feedsFile]) : undefined;
  const loaders = await contenders(found, request);
  const compare = (await found.comparison?.(request)) ?? compareOutputs;
  const loaded = [];
  try {
    /** @type {Record<string, () => unknown>} */
    const runs = {};
    let ours;
    for (const [contender, load] of Object.entries(loaders)) {
      const engine = await load(bytes);
      loaded.push(engine);
      const job = engine.prepare(feeds(file));
      const outputs = await job.outputs();
      if (ours) compare(ours, outputs);
      ours ??= outputs;
      runs[contender] = job.run;
    }
    if (floatModel && !otherBuild) {
      const engine = await loadInFourlane(await readModel(models[floatModel]), simd, threads);
      loaded.push(engine);
      runs["Fourlane in float32"] = engine.prepare(feeds()).run;
    }
    if (tflite && liteRt) {
      const engine = await loadInLiteRt(liteRt, tflite);
      loaded.push(engine);
      runs["LiteRT.js"] = engine.run;
    }
    return await race(runs, { rounds, threads });
  } finally {
    for (const engine of loaded) await engine.dispose();
  }
}
