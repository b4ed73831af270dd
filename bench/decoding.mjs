// Times a language model's greedy decoding, and reads the heap that it takes.
import * as fourlane from "fourlane";
import { startFourlane } from "../tests/models/adapters.mjs";
import { compareOutputs } from "../tests/models/compare.mjs";
import { cacheAsState, newSequence, topToken, withCacheByHand } from "../tests/models/decoding.mjs";
import { loadInOnnxRuntime, readModel } from "../tests/models/engines.mjs";
import { randomNumbers } from "../tests/models/inputs.mjs";
import { alternate } from "./alternate.mjs";
import { longContext, promptLength, tokensPerRound } from "./decoding_table.mjs";
import { quantizedCases } from "./quantized_cases.mjs";
import { wakeOwnWorkers } from "./race.mjs";

/**
 * @typedef {import("./hosts.mjs").Request} Request
 * @typedef {import("../tests/models/decoding.mjs").Sequence} Sequence
 */

const random = randomNumbers(1);
const prompt = Array.from({ length: promptLength }, () => Math.round(15000 + 13000 * random()));

/**
 * Reads the prompt, over and over if `length` is greater. The result adds the likeliest token.
 * @param {Sequence} sequence
 */
async function afterPrompt(sequence, length = promptLength) {
  let token = 0;
  for (let left = length; left > 0; left -= promptLength) {
    token = topToken(await sequence(prompt.slice(0, left)));
  }
  return async () => {
    token = topToken(await sequence([token]));
  };
}

/**
 * Returns each contender's median time for a call. A round has a fixed count of calls rather than
 * a fixed time, so that all the contexts grow alike.
 * @param {Record<string, () => Promise<unknown>>} runs
 * @param {number} calls
 * @param {Request} request
 */
function raceCalls(runs, calls, { rounds, threads }) {
  return alternate(Object.keys(runs), rounds, async (contender) => {
    await wakeOwnWorkers(runs[contender], threads);
    const start = performance.now();
    for (let i = 0; i < calls; i++) await runs[contender]();
    return (performance.now() - start) / calls;
  });
}

/** This warms both engines up too. @param {Sequence} ours @param {Sequence} theirs */
async function checkAgreement(ours, theirs) {
  let tokens = prompt;
  for (let step = 0; step < 8; step++) {
    const logits = await theirs(tokens);
    compareOutputs({ logits: await ours(tokens) }, { logits });
    tokens = [topToken(logits)];
  }
}

/** @param {import("fourlane").Model} model */
function newDecoder(model) {
  const carry = cacheAsState(model.inputs);
  const decoder = model.stateful(carry);
  return {
    restart() {
      decoder.reset();
      return newSequence((feeds) => decoder.run(feeds));
    },
    cacheBytes: () =>
      Object.values(carry).reduce((sum, name) => sum + decoder.state(name).data.byteLength, 0),
  };
}

/**
 * @param {() => Sequence} ours
 * @param {Uint8Array} bytes
 * @param {import("fourlane").Model["inputs"]} inputs
 * @param {Request} request
 */
async function raceThePeer(ours, bytes, inputs, request) {
  const peer = await loadInOnnxRuntime(bytes, request.threads);
  const theirs = () =>
    newSequence(withCacheByHand(inputs, (feeds) => peer.prepare(feeds).outputs()));
  try {
    await checkAgreement(ours(), theirs());
    const prompts = { prompt: () => ours()(prompt), peerPrompt: () => theirs()(prompt) };
    const promptTimes = await raceCalls(prompts, 1, request);
    const steps = { token: await afterPrompt(ours()), peerToken: await afterPrompt(theirs()) };
    return { ...promptTimes, ...(await raceCalls(steps, tokensPerRound, request)) };
  } finally {
    await peer.dispose();
  }
}

/**
 * Returns times in milliseconds, and sizes in bytes.
 * @param {Request} request
 */
export async function measureDecoding(request) {
  const found = quantizedCases.find(({ name }) => name === request.name);
  if (typeof found?.model !== "string") throw new Error(`no case is called "${request.name}"`);
  const bytes = await readModel(request.models[found.model]);
  const engine = await startFourlane(fourlane, request);
  try {
    const model = engine.loadSync(bytes);
    const decoder = newDecoder(model);
    const times = await raceThePeer(decoder.restart, bytes, model.inputs, request);
    const short = { shortHeap: engine.info.heapBytes, shortCache: decoder.cacheBytes() };
    const longToken = await afterPrompt(decoder.restart(), longContext);
    await longToken();
    // Before the second decoder, whose memory would count too.
    const long = { longHeap: engine.info.heapBytes, longCache: decoder.cacheBytes() };
    const shortToken = await afterPrompt(newDecoder(model).restart());
    const byContext = await raceCalls({ shortToken, longToken }, tokensPerRound, request);
    return { file: bytes.length, ...times, ...short, ...long, ...byContext };
  } finally {
    engine.dispose();
  }
}
