// Races some cases of the sweep against onnxruntime-web, in this process.
import { load } from "fourlane";
import * as ort from "onnxruntime-web";
import { inOnnxRuntimeWeb } from "../../tests/models/adapters.mjs";
import { alternate } from "../alternate.mjs";
import { readCase } from "./cases.mjs";
import { firstDifference } from "./compare.mjs";
import { isScaled } from "./report.mjs";

/**
 * @typedef {import("../../tests/models/engines.mjs").Tensors} Tensors
 * @typedef {import("./report.mjs").Figures} Figures
 * @typedef {{ folder: string, simd: import("../../tests/models/engines.mjs").Simd, rounds: number }} Settings
 */

// V8 needs this long to optimize a kernel that is new to it.
const warmUpMilliseconds = 40;
const sampleMilliseconds = 8;
// A slow case has only as many rounds as fit in this time.
const caseMilliseconds = 2000;

/** @param {unknown} error */
const messageOf = (error) => String(Object(error).message ?? error).split("\n")[0];

/** The mean time of the runs that fill `milliseconds`. @param {() => unknown} run @param {number} milliseconds */
async function timeOf(run, milliseconds) {
  const start = performance.now();
  for (let count = 1; ; count++) {
    await run();
    const elapsed = performance.now() - start;
    if (elapsed >= milliseconds) return elapsed / count;
  }
}

/** @param {Record<string, () => unknown>} runs @param {number} mostRounds */
async function medianTimes(runs, mostRounds) {
  let round = 0;
  for (const run of Object.values(runs)) round += await timeOf(run, warmUpMilliseconds);
  const rounds = Math.min(mostRounds, Math.ceil(caseMilliseconds / round));
  return alternate(Object.keys(runs), rounds, (name) => timeOf(runs[name], sampleMilliseconds));
}

/** The peer after its first run, or why it could not run. @param {Uint8Array} bytes @param {Tensors} feeds */
async function startPeer(bytes, feeds) {
  let loaded;
  try {
    loaded = await inOnnxRuntimeWeb(ort, bytes, 1);
    const { run, outputs } = loaded.prepare(feeds);
    return { run, outputs: await outputs(), dispose: loaded.dispose };
  } catch (error) {
    await loaded?.dispose();
    return { refusal: messageOf(error) };
  }
}

/** @param {string} name @param {Settings} settings @returns {Promise<Figures>} */
async function race(name, { folder, simd, rounds }) {
  const { bytes, feeds } = readCase(folder, name);
  const loadOurs = () => load(bytes, { simd, threads: 1 });
  const loadAndRun = async () => {
    const fresh = await loadOurs();
    fresh.run(feeds);
    fresh.dispose();
  };
  const model = await loadOurs();
  const peer = await startPeer(bytes, feeds);
  try {
    const run = () => model.run(feeds);
    const outputs = run();
    const fault = peer.outputs && firstDifference(name, feeds, outputs, peer.outputs);
    if (fault) return { fault };
    const times = await medianTimes(
      peer.run ? { ours: run, peer: peer.run } : { ours: run },
      rounds,
    );
    // This comes last, so that it includes neither the engine's start nor V8's compiling.
    const start = isScaled(name) ? await timeOf(loadAndRun, warmUpMilliseconds) : undefined;
    return { ours: times.ours, peer: times.peer, start, refusal: peer.refusal };
  } finally {
    model.dispose();
    await peer.dispose?.();
  }
}

/** @param {import("./cases.mjs").Case[]} cases @param {Settings} settings */
export async function raceCases(cases, settings) {
  const results = [];
  for (const each of cases) {
    const figures = await race(each.name, settings).catch((error) => ({ fault: messageOf(error) }));
    results.push({ ...each, ...figures });
  }
  return results;
}
