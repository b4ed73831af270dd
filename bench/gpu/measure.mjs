// Checks, counts and times one case, in this process.
import { readFile } from "node:fs/promises";
import { load } from "fourlane";
import { countCalls } from "../../scripts/lib/gpu_calls.mjs";
import { compareOutputs } from "../../tests/models/compare.mjs";
import { newSequence } from "../../tests/models/decoding.mjs";
import { randomNumbers } from "../../tests/models/inputs.mjs";
import { compareWithinNoise } from "../../tests/models/quantization_noise.mjs";
import { alternate } from "../alternate.mjs";
import { warmUp } from "../race.mjs";
import { caseNamed, feedsInTurn } from "./cases.mjs";
import { contenders, engineOf } from "./contenders.mjs";
import { gpu } from "./dawn.mjs";

/**
 * @typedef {import("./cases.mjs").Tensors} Tensors
 * @typedef {import("./contenders.mjs").Engine} Engine
 * @typedef {() => Tensors | Promise<Tensors>} Job Does the next run.
 *
 * @typedef {object} Request
 * @property {string} name The case.
 * @property {string} path Of its model.
 * @property {import("./noise.mjs").Noise} [noise]
 * @property {number} rounds
 * @property {number} runsPerRound
 * @property {boolean} warmsUp Whether the engines' own code is a part of the time that matters.
 *
 * @typedef {object} Measured Each is by contender. One that failed has no figures.
 * @property {Record<string, number>} times In milliseconds.
 * @property {Record<string, import("../../scripts/lib/gpu_calls.mjs").Counts>} counts
 * @property {Record<string, string>} remarks
 * @property {Record<string, string>} failures
 */

/** The last is counted. By then every engine has compiled, planned and captured. */
const checkedRuns = 4;

/** From 32 tokens, the peer's GroupQueryAttention gives wrong logits on lavapipe. */
const promptLength = 16;

const counter = countCalls(gpu);
Object.defineProperty(navigator, "gpu", { value: counter.gpu });

/**
 * Every job of a case goes through the same inputs. That of a language model has read the prompt.
 * @param {import("./cases.mjs").Case} found
 * @param {Engine} engine
 * @returns {Promise<Job>}
 */
async function startJob({ feeds }, engine) {
  engine.reset();
  if (feeds) {
    const inTurn = feedsInTurn(feeds());
    let runs = 0;
    return () => engine.run(inTurn[runs++ % inTurn.length]);
  }
  const random = randomNumbers(1);
  const nextToken = () => Math.round(15000 + 13000 * random());
  const sequence = newSequence(engine.run);
  await sequence(Array.from({ length: promptLength }, nextToken));
  return async () => ({ logits: await sequence([nextToken()]) });
}

/** What Fourlane gives on the CPU. @param {import("./cases.mjs").Case} found @param {Uint8Array} bytes */
async function runOnCpu(found, bytes) {
  const model = await load(bytes);
  const job = await startJob(found, engineOf(model));
  const expected = [];
  while (expected.length < checkedRuns) expected.push(await job());
  const { inputs } = model;
  model.dispose();
  return { expected, inputs };
}

/**
 * Throws unless the job agrees with the CPU. Returns the calls of a steady run.
 * @param {Job} job
 * @param {Tensors[]} expected
 * @param {Request["noise"]} noise
 */
async function checkAndCount(job, expected, noise) {
  for (const [run, outputs] of expected.entries()) {
    counter.reset();
    if (noise) compareWithinNoise(await job(), outputs, noise[run % noise.length]);
    else compareOutputs(await job(), outputs);
  }
  return { ...counter.counts };
}

/**
 * A round has a fixed count of runs rather than a fixed time, so that all the contexts grow alike.
 * @param {Record<string, Job>} jobs
 * @param {number} rounds
 * @param {number} runs
 */
function race(jobs, rounds, runs) {
  return alternate(Object.keys(jobs), rounds, async (contender) => {
    const start = performance.now();
    for (let run = 0; run < runs; run++) await jobs[contender]();
    return (performance.now() - start) / runs;
  });
}

/**
 * A contender that fails drops out, so that one visit to a GPU still measures the others.
 * @param {Request} request
 * @returns {Promise<Measured>}
 */
export async function measureOnGpu({ name, path, noise, rounds, runsPerRound, warmsUp }) {
  const found = caseNamed(name);
  const bytes = await readFile(path);
  const { expected, inputs } = await runOnCpu(found, bytes);
  /** @type {Omit<Measured, "times">} */
  const { counts, remarks, failures } = { counts: {}, remarks: {}, failures: {} };
  /** @type {Record<string, Engine>} */
  const engines = {};
  /** @type {Record<string, Job>} */
  const jobs = {};
  for (const [contender, start] of Object.entries(contenders(found))) {
    try {
      const engine = await start({ ...found, bytes, inputs });
      const job = await startJob(found, engine);
      counts[contender] = await checkAndCount(job, expected, noise);
      const remark = engine.remark?.();
      if (remark) remarks[contender] = remark;
      engines[contender] = engine;
      jobs[contender] = job;
    } catch (error) {
      failures[contender] = error instanceof Error ? error.message : String(error);
    }
  }
  if (warmsUp) {
    const warmAt = performance.now() + warmUp.milliseconds;
    while (performance.now() < warmAt) await race(jobs, 1, runsPerRound);
    // The length of the context must not depend on the machine's speed.
    for (const contender in jobs) jobs[contender] = await startJob(found, engines[contender]);
  }
  return { times: await race(jobs, rounds, runsPerRound), counts, remarks, failures };
}
