// Times a step on a language model's adapters against a forward pass, and reads the heap.
import * as fourlane from "fourlane";
import { startFourlane } from "../tests/models/adapters.mjs";
import { randomNumbers } from "../tests/models/inputs.mjs";
import { nextTokenFeeds, nextTokenLoss, promptFeeds } from "../tests/models/next_token.mjs";
import { readModel } from "../tests/models/read_model.mjs";
import { adapterCases, fewTokens, manyTokens, rank } from "./adapter_cases.mjs";
import { alternate } from "./alternate.mjs";

/** @typedef {import("./hosts.mjs").Request} Request */

const vocabularySize = 49152;
const random = randomNumbers(1);

/** Each is new: a model that had learnt its text would have gradients near 0. @param {number} length */
const textOf = (length) => Array.from({ length }, () => Math.round(15000 + 13000 * random()));

/**
 * Returns a function that takes a step.
 * @param {import("fourlane").Engine} engine
 * @param {Uint8Array} file
 * @param {number} length
 */
function training(engine, file, length) {
  const g = engine.graph(file);
  const parameters = g.lora({ rank });
  const loss = nextTokenLoss(g, vocabularySize);
  const trainer = g.trainer({ loss, parameters, optimizer: { kind: "adamw", learningRate: 1e-4 } });
  return () => trainer.step(nextTokenFeeds(trainer.inputs, textOf(length + 1)));
}

/**
 * Each use has an engine of its own, and so a heap of its own.
 * @template Result
 * @param {Request} request
 * @param {(engine: import("fourlane").Engine) => Promise<Result>} use
 */
async function withEngine(request, use) {
  const engine = await startFourlane(fourlane, request);
  return use(engine).finally(() => engine.dispose());
}

/** @param {Record<string, () => unknown>} runs @param {number} rounds */
const raceSingleCalls = (runs, rounds) =>
  alternate(Object.keys(runs), rounds, async (name) => {
    const start = performance.now();
    runs[name]();
    return performance.now() - start;
  });

/** Returns times in milliseconds, and sizes in bytes. @param {Request} request */
export async function measureAdapters(request) {
  const { model } = adapterCases.filter(({ name }) => name === request.name)[0];
  const file = await readModel(request.models[model]);
  const smallHeap = await withEngine(request, async (engine) => {
    const step = training(engine, file, fewTokens);
    for (let i = 0; i < 3; i++) step();
    return engine.info.heapBytes;
  });
  return withEngine(request, (trains) =>
    withEngine(request, async (infers) => {
      const plain = infers.loadSync(file, { precision: "default" });
      const runs = {
        step: training(trains, file, manyTokens),
        forward: () =>
          plain.run(promptFeeds(plain.inputs, textOf(manyTokens)), { outputs: ["logits"] }),
      };
      // The first calls make the plans.
      await raceSingleCalls(runs, 1);
      const times = await raceSingleCalls(runs, request.rounds);
      return { ...times, heap: trains.info.heapBytes, smallHeap, file: file.length };
    }),
  );
}
