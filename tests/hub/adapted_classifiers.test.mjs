// Makes classifiers of an int8 text encoder and of a float image model, with adapters and a new head.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { meanOfTokens } from "../../examples/fine_tune.mjs";
import { readFashionMnist } from "../../examples/lib/fashion_mnist.mjs";
import { readTexts } from "../../examples/lib/texts.mjs";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { miniLmFolder, modelPath } from "../../scripts/lib/models.mjs";
import { loadInOnnxRuntime, outputsIn } from "../models/engines.mjs";
import { floats } from "../models/inputs.mjs";
import { startEngine } from "../support/engine.mjs";
import { readTokenizer } from "./exported.mjs";
import { paddedBatch } from "./padded_batch.mjs";
import { countRight, subjects } from "./training.mjs";

/** `count` examples of each class, the classes in turn. */
function balanced(examples, classes, count) {
  const groups = classes.map((label) => examples.filter((each) => each.label === label));
  return Array.from({ length: count }, (_, i) =>
    groups.map((group, label) => ({ ...group[i], label })),
  ).flat();
}

/** Goes once through the examples. Without adapters, only the head trains. */
function tune(engine, bytes, task, hasAdapters) {
  const { classes, width, features, train, heldOut, toFeeds, learningRate } = task;
  const g = engine.graph(bytes);
  const adapters = hasAdapters ? g.lora({ rank: 8 }) : [];
  const head = g.parameter("head", { shape: [width, classes], init: "zeros" });
  const logits = g.matmul(features(g), head);
  const loss = g.softmaxCrossEntropy(logits, g.input("labels", { type: "int32", shape: [null] }));
  const parameters = [...adapters, head];
  const trainer = g.trainer({ loss, parameters, optimizer: { kind: "adamw" } });
  const labelled = (batch) => ({ ...toFeeds(batch), labels: batch.map(({ label }) => label) });
  for (let i = 0; i < train.length; i += classes) {
    trainer.learningRate = learningRate * (1 - i / train.length);
    trainer.step(labelled(train.slice(i, i + classes)));
  }
  const results = trainer.evaluate(labelled(heldOut), { loss, logits });
  const accuracy = countRight(results.logits, heldOut) / heldOut.length;
  return { loss: results.loss.data[0], accuracy, written: trainer.toOnnx({ logits }) };
}

function testTuning(title, path, task) {
  test(`${title} learns more with adapters than with a head alone`, async (t) => {
    const [engine, bytes] = [await startEngine(), readFileSync(path)];
    t.after(() => engine.dispose());
    const [plain, adapted] = [false, true].map((each) => tune(engine, bytes, task, each));
    const figures = ({ loss, accuracy }) =>
      `loss ${loss.toFixed(3)}, accuracy ${accuracy.toFixed(2)}`;
    t.diagnostic(`held out: ${figures(adapted)}; with a head alone: ${figures(plain)}`);
    assert.ok(adapted.loss < 0.9 * plain.loss);
    assert.ok(adapted.accuracy >= task.leastAccuracy);

    assert.ok(adapted.written.length < 1.1 * bytes.length);
    const { logits } = await outputsIn(
      loadInOnnxRuntime,
      adapted.written,
      task.toFeeds(task.heldOut),
    );
    // A near tie may fall either way.
    const difference = countRight(logits, task.heldOut) - adapted.accuracy * task.heldOut.length;
    assert.ok(Math.abs(difference) < 2.5, `onnxruntime has ${difference} more right`);
  });
}

const tokenizer = readTokenizer(await miniLmFolder());
const texts = readTexts(await hubFolders.train_text(), subjects);
const fortunes = {
  classes: subjects.length,
  width: 384,
  features: meanOfTokens,
  train: balanced(texts.train, [...subjects.keys()], 40),
  heldOut: balanced(texts.test, [...subjects.keys()], 16),
  toFeeds: (batch) =>
    paddedBatch(
      tokenizer,
      batch.map(({ text }) => text.slice(0, 80)),
    ),
  learningRate: 3e-3,
  leastAccuracy: 0.6,
};

testTuning("MiniLM in int8 (the hub's file)", await modelPath("minilm_int8"), fortunes);
for (const form of ["dynamic", "fused", "optimized"]) {
  const path = join(await hubFolders.minilm_int8(), `${form}.onnx`);
  testTuning(`MiniLM in int8 (${form})`, path, fortunes);
}

/** Each pixel becomes 8 by 8, in all three channels. */
function enlarged(batch) {
  const data = new Float32Array(batch.length * 3 * 224 * 224).map((_, i) => {
    const { pixels } = batch[Math.floor(i / (3 * 224 * 224))];
    const [row, column] = [Math.floor(i / 224) % 224, i % 224];
    return (pixels[28 * (row >> 3) + (column >> 3)] - 115) / 58;
  });
  return { pixel_values: floats([batch.length, 3, 224, 224], data) };
}

const images = readFashionMnist(await hubFolders.train_images());
// Trousers, sandals and bags.
const kinds = [1, 5, 8];

testTuning("ResNet-50", join(await hubFolders.resnet(), "torchscript", "model.onnx"), {
  classes: kinds.length,
  width: 2048,
  features: (g) => g.value("/model/classifier/classifier.0/Flatten_output_0"),
  train: balanced(images.train, kinds, 10),
  heldOut: balanced(images.test, kinds, 6),
  toFeeds: enlarged,
  learningRate: 4e-3,
  leastAccuracy: 0.85,
});
