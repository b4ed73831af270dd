// Trains a small convolutional network to tell Fashion-MNIST's ten kinds of clothing apart.
import { writeFile } from "node:fs/promises";
import { init } from "fourlane";
import { readCommand } from "./lib/command.mjs";
import { imageFeeds, readFashionMnist } from "./lib/fashion_mnist.mjs";
import { accuracy, fit } from "./lib/loop.mjs";

/** @typedef {import("fourlane").Value} Value */

const { words, epochs, out } = readCommand("train_cnn.mjs [folder]", { least: 0, epochs: 2 });
const { train, test } = readFashionMnist(words[0]);

const engine = await init();
const g = engine.graph();

let seed = 0;
/** @param {string} name @param {number[]} shape @param {number} outputs */
const weightsOf = (name, shape, outputs) => ({
  weight: g.parameter(`${name}.weight`, { shape, init: "lecun", seed: ++seed }),
  bias: g.parameter(`${name}.bias`, { shape: [outputs], init: "zeros" }),
});

/** Convolves, and halves the width and height. @param {string} name @param {Value} x @param {[number, number]} channels */
function block(name, x, [inputs, outputs]) {
  const { weight, bias } = weightsOf(name, [outputs, inputs, 3, 3], outputs);
  const y = g.conv2d(x, weight, { bias, padding: [1, 1, 1, 1] });
  return g.relu(g.maxPool2d(y, { windowDimensions: [2, 2], strides: [2, 2] }));
}

/** @param {string} name @param {Value} x @param {[number, number]} shape */
function dense(name, x, shape) {
  const { weight, bias } = weightsOf(name, shape, shape[1]);
  return g.gemm(x, weight, { c: bias });
}

const images = g.input("images", { shape: ["batch", 1, 28, 28] });
const labels = g.input("labels", { type: "int32", shape: ["batch"] });
const maps = block("second", block("first", images, [1, 16]), [16, 32]);
const hidden = g.relu(dense("hidden", g.reshape(maps, [-1, 32 * 7 * 7]), [32 * 7 * 7, 64]));
const logits = dense("head", hidden, [64, 10]);

const trainer = g.trainer({
  loss: g.softmaxCrossEntropy(logits, labels),
  optimizer: { kind: "adam", learningRate: 4e-3 },
});
fit(trainer, train, imageFeeds, { epochs, batchSize: 32 });
console.log(`Test accuracy: ${accuracy(trainer, logits, test, imageFeeds)}`);

if (out) await writeFile(out, trainer.toOnnx({ logits }));
engine.dispose();
