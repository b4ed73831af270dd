// The loops over a data set: training with a progress bar, and scoring.
import { SingleBar } from "cli-progress";

/**
 * @typedef {import("fourlane").Trainer} Trainer
 * @typedef {Record<string, import("fourlane").TensorLike>} Feeds
 */

let state = 1;
/** A number from 0 up to 1. The series is the same in every run, so that training is repeatable. */
function random() {
  state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
  return state / 2 ** 32;
}

/** @template Item @param {Item[]} items */
function shuffled(items) {
  const keyed = items.map((item) => ({ item, key: random() }));
  return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
}

/**
 * The learning rate rises to the trainer's own in the first tenth of the run, and then falls to 0.
 * @template Example
 * @param {Trainer} trainer
 * @param {Example[]} examples
 * @param {(batch: Example[]) => Feeds} toFeeds
 * @param {{ epochs: number, batchSize: number }} options
 */
export function fit(trainer, examples, toFeeds, { epochs, batchSize }) {
  const start = performance.now();
  const steps = epochs * Math.ceil(examples.length / batchSize);
  const peak = trainer.learningRate;
  const bar = new SingleBar({
    format: "[{bar}] {percentage}%  epoch {epoch}  loss {loss}  {eta_formatted} left",
    etaBuffer: 200,
    noTTYOutput: true,
  });
  bar.start(steps, 0, { epoch: 1, loss: "-" });
  let step = 0;
  let recent;
  for (let epoch = 1; epoch <= epochs; epoch++) {
    const order = shuffled(examples);
    for (let i = 0; i < order.length; i += batchSize) {
      const done = (step++ + 0.5) / steps;
      trainer.learningRate = peak * Math.min(done / 0.1, (1 - done) / 0.9);
      const loss = trainer.step(toFeeds(order.slice(i, i + batchSize)));
      recent = 0.9 * (recent ?? loss) + 0.1 * loss;
      bar.update(step, { epoch, loss: recent.toFixed(3) });
    }
  }
  bar.stop();
  console.log(`Took ${steps} steps in ${((performance.now() - start) / 1000).toFixed(1)} s.`);
}

/**
 * The share of the examples whose label has the highest logit, as a percentage.
 * @template {{ label: number }} Example
 * @param {Trainer} trainer
 * @param {import("fourlane").Value} logits
 * @param {Example[]} examples
 * @param {(batch: Example[]) => Feeds} toFeeds
 */
export function accuracy(trainer, logits, examples, toFeeds) {
  const batchSize = 32;
  let right = 0;
  for (let i = 0; i < examples.length; i += batchSize) {
    const batch = examples.slice(i, i + batchSize);
    const { shape, data } = trainer.evaluate(toFeeds(batch), { logits }).logits;
    for (const [row, { label }] of batch.entries()) {
      const scores = [...data.subarray(row * shape[1], (row + 1) * shape[1])].map(Number);
      if (scores.indexOf(Math.max(...scores)) === label) right++;
    }
  }
  return `${((100 * right) / examples.length).toFixed(2)}%`;
}
