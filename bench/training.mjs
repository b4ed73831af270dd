// Times a training step against TensorFlow.js, and watches the heap over a long run.
import * as fourlane from "fourlane";
import { startFourlane } from "../tests/models/adapters.mjs";
import { floats, randomNumbers } from "../tests/models/inputs.mjs";
import { race } from "./race.mjs";
import { trainInTensorFlow } from "./tensorflow_training.mjs";
import { heapSteps } from "./training_table.mjs";

/**
 * @typedef {import("./tensorflow_training.mjs").Batch} Batch
 * @typedef {import("./tensorflow_training.mjs").Floats} Floats
 * @typedef {(batch: Batch) => number} Step
 */

const widths = [784, 256, 256, 10];
const batchSize = 64;
const learningRate = 1e-3;

const random = randomNumbers(1);
const images = Array.from({ length: 16 }, () =>
  floats([batchSize, widths[0]], Float32Array.from({ length: batchSize * widths[0] }, random)),
);

/**
 * Returns a function that takes the next step. The labels never repeat: a network that had learnt
 * them would have gradients near 0, and subnormal numbers are slow.
 * @param {Step} step
 */
function onBatches(step) {
  const draw = randomNumbers(2);
  const data = new Int32Array(batchSize);
  let count = 0;
  return () => {
    for (let i = 0; i < batchSize; i++) data[i] = ((draw() + 1) / 2) * widths[3];
    const x = images[count++ % images.length];
    return step({ x, labels: { type: "int32", shape: [batchSize], data } });
  };
}

/** @param {import("fourlane").Engine} engine */
function newTrainer(engine) {
  const g = engine.graph();
  let y = g.input("x", { shape: ["batch", widths[0]] });
  for (let i = 1; i < widths.length; i++) {
    const w = g.parameter(`w${i}`, { shape: [widths[i - 1], widths[i]], init: "lecun", seed: i });
    const b = g.parameter(`b${i}`, { shape: [widths[i]], init: "zeros" });
    y = g.add(g.matmul(i === 1 ? y : g.selu(y), w), b);
  }
  const loss = g.softmaxCrossEntropy(y, g.input("labels", { type: "int32", shape: ["batch"] }));
  return g.trainer({ loss, optimizer: { kind: "adam", learningRate } });
}

/** Each loss depends on all the updates before it. @param {() => number} ours @param {() => number} theirs */
function checkAgreement(ours, theirs) {
  for (let step = 1; step <= 20; step++) {
    const [loss, expected] = [ours(), theirs()];
    // Negated, so that NaN fails.
    if (!(Math.abs(loss - expected) <= 1e-3 * expected)) {
      throw new Error(`the loss of step ${step} is ${loss}, but ${expected} in TensorFlow.js`);
    }
  }
}

/**
 * Returns times in milliseconds, and sizes in bytes. TensorFlow.js always has one thread.
 * @param {import("./hosts.mjs").Request} request
 */
export async function measureTraining(request) {
  const engine = await startFourlane(fourlane, request);
  try {
    const trainer = newTrainer(engine);
    const weights = trainer.weights();
    const initial = [1, 2, 3].flatMap((i) => [weights[`w${i}`], weights[`b${i}`]]);
    const step = onBatches((batch) => trainer.step(batch));
    const peerStep = onBatches(
      await trainInTensorFlow(/** @type {Floats[]} */ (initial), learningRate),
    );
    /** @param {number} steps */
    const heapAfter = (steps) => {
      while (trainer.steps < steps) step();
      return engine.info.heapBytes;
    };
    checkAgreement(step, peerStep);
    const earlyHeap = heapAfter(heapSteps.early);
    const times = await race({ step, peerStep }, request);
    return { ...times, earlyHeap, lateHeap: heapAfter(heapSteps.late) };
  } finally {
    engine.dispose();
  }
}
