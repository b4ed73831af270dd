// Trains a SELU network, 784-256-256-10, to tell Fashion-MNIST's ten kinds of clothing apart.
import { writeFile } from "node:fs/promises";
import { init } from "fourlane";
import { readCommand } from "./lib/command.mjs";
import { imageFeeds, readFashionMnist } from "./lib/fashion_mnist.mjs";
import { accuracy, fit } from "./lib/loop.mjs";

const { words, epochs, out } = readCommand("train_selu.mjs [folder]", { least: 0, epochs: 4 });
const { train, test } = readFashionMnist(words[0]);

const engine = await init();
const g = engine.graph();

let seed = 0;
/** @param {string} name @param {import("fourlane").Value} x @param {[number, number]} shape */
function dense(name, x, shape) {
  const weight = g.parameter(`${name}.weight`, { shape, init: "lecun", seed: ++seed });
  const bias = g.parameter(`${name}.bias`, { shape: [shape[1]], init: "zeros" });
  return g.add(g.matmul(x, weight), bias);
}

const images = g.input("images", { shape: ["batch", 1, 28, 28] });
const labels = g.input("labels", { type: "int32", shape: ["batch"] });
const first = g.selu(dense("first", g.reshape(images, [-1, 784]), [784, 256]));
const second = g.selu(dense("second", first, [256, 256]));
const logits = dense("head", second, [256, 10]);

const trainer = g.trainer({
  loss: g.softmaxCrossEntropy(logits, labels),
  optimizer: { kind: "adam", learningRate: 1e-3 },
});
fit(trainer, train, imageFeeds, { epochs, batchSize: 64 });
console.log(`Test accuracy: ${accuracy(trainer, logits, test, imageFeeds)}`);

if (out) await writeFile(out, trainer.toOnnx({ logits }));
engine.dispose();
