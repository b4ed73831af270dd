// Races the contenders of one host, and llama.cpp's native build, in alternating rounds.
import { alternate, letWorkersSleep } from "../alternate.mjs";
import { generatedTokens, tokensPerSecond } from "./cases.mjs";
import { chatHosts } from "./hosts.mjs";
import { openNative } from "./native.mjs";
import { readPrompts } from "./prompts.mjs";

/**
 * @typedef {"default" | "wasm" | "native"} Peer Fourlane at that precision, or a build of llama.cpp.
 * @typedef {"fast" | Peer} Engine
 *
 * @typedef {object} Request
 * @property {string} hostName
 * @property {import("./hosts.mjs").Files} files
 * @property {("fast" | "default")[]} precisions
 * @property {import("./cases.mjs").Case[]} cases
 * @property {number} threads
 * @property {number} rounds
 *
 * @typedef {import("./cases.mjs").Contender & { engine: Engine, name: string }} Entry
 * @typedef {Partial<Record<Engine, number>>} Rates Tokens a second, in each engine's best setting.
 * @typedef {Awaited<ReturnType<typeof readPrompts>>} Prompts
 */

/** Which is fastest depends on the build and the case, so all of them race. */
const attentions = [true, false].flatMap((flash) =>
  [true, false].map((float32Cache) => ({ flash, float32Cache })),
);

/** @param {import("./hosts.mjs").Host} host @param {Request} request */
async function* openEntries({ files: there, call }, { files, precisions, threads }) {
  /** @param {Engine} engine @param {string} name @returns {Entry} */
  const hosted = (engine, name) => ({ engine, name, sample: (work) => call("sample", name, work) });
  for (const precision of precisions) {
    const name = `Fourlane at "${precision}"`;
    await call("openFourlane", name, there.folder, { precision, threads });
    yield hosted(precision, name);
  }
  for (const attention of attentions) {
    /** @param {Engine} engine */
    const nameOf = (engine) => `llama.cpp, ${engine}, with ${JSON.stringify(attention)}`;
    if (there.wasm) {
      await call("openLlamaCpp", nameOf("wasm"), there.wasm, there.gguf, attention);
      yield hosted("wasm", nameOf("wasm"));
    }
    if (files.native && files.gguf) {
      const contender = openNative(files.native, files.gguf, threads, attention);
      yield/** @type {Entry} */ ({ engine: "native", name: nameOf("native"), ...contender });
    }
  }
}

/** This warms them up too. @param {Entry[]} entries @param {Prompts} prompts */
async function checkAgreement(entries, { obvious, decode }) {
  /** @type {string[]} */
  const texts = [];
  for (const { sample } of entries) texts.push(decode((await sample(obvious)).tokens));
  if (new Set(texts).size === 1) return;
  const lines = entries.map(({ name }, i) => `${name}: ${JSON.stringify(texts[i])}`);
  throw new Error([`the engines go on differently from "${obvious.text}"`, ...lines].join("\n"));
}

/**
 * @param {Entry[]} entries
 * @param {import("./cases.mjs").Case} timedCase
 * @param {import("./cases.mjs").Work} work
 * @param {Request} request
 */
async function raceOn(entries, timedCase, work, { rounds, threads }) {
  const byName = Object.fromEntries(entries.map((entry) => [entry.name, entry]));
  /** @param {string} name */
  async function rateOf(name) {
    if (threads > 1) await letWorkersSleep();
    const sample = await byName[name].sample(work);
    if (sample.tokens.length !== generatedTokens)
      throw new Error(`${name} stopped after ${sample.tokens.length} of ${generatedTokens} tokens`);
    return tokensPerSecond(timedCase, sample);
  }
  for (const { name } of entries) await rateOf(name);
  const medians = await alternate(Object.keys(byName), rounds, rateOf);
  /** @type {Rates} */
  const best = {};
  for (const { engine, name } of entries) best[engine] = Math.max(best[engine] ?? 0, medians[name]);
  return best;
}

/** Returns the host's title, and the rates in each case. @param {Request} request */
export async function raceChats(request) {
  const prompts = await readPrompts(request.files.folder);
  const host = await chatHosts[request.hostName](request.files);
  /** @type {Entry[]} */
  const entries = [];
  try {
    for await (const entry of openEntries(host, request)) entries.push(entry);
    await checkAgreement(entries, prompts);
    const rates = [];
    for (const each of request.cases)
      rates.push(await raceOn(entries, each, prompts.workFor(each), request));
    return { title: host.title, rates };
  } finally {
    for (const entry of entries) entry.close?.();
    await host.close?.();
  }
}
