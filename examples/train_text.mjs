// Trains a text classifier that pools word vectors. A batch holds its texts end to end, without
// padding, and `offsets` tells where each begins.
import { writeFile } from "node:fs/promises";
import { init } from "fourlane";
import { readCommand } from "./lib/command.mjs";
import { accuracy, fit } from "./lib/loop.mjs";
import { baseline, readTexts } from "./lib/texts.mjs";

const usage = "train_text.mjs <folder> [class file ...]";
const { words, epochs, out } = readCommand(usage, { least: 1, epochs: 10 });
const { classes, train, test } = readTexts(words[0], words.slice(1));

/** @param {string} text */
const wordsOf = (text) => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
const vocabulary = [...new Set(train.flatMap(({ text }) => wordsOf(text)))];
const idOf = new Map(vocabulary.map((word, id) => [word, id]));

/** Unknown words are left out, so a text may be empty. @param {typeof train} batch */
function toFeeds(batch) {
  const rows = batch.map(({ text }) => wordsOf(text).flatMap((word) => idOf.get(word) ?? []));
  const offsets = [0];
  for (const row of rows) offsets.push(offsets[offsets.length - 1] + row.length);
  return { ids: rows.flat(), offsets, labels: batch.map(({ label }) => label) };
}

const engine = await init();
const g = engine.graph();
const ids = g.input("ids", { type: "int32", shape: ["words"] });
const offsets = g.input("offsets", { type: "int32", shape: ["bounds"] });
const labels = g.input("labels", { type: "int32", shape: ["batch"] });

const width = 32;
const shape = [vocabulary.length, width];
const table = g.parameter("table", { shape, init: "normal", deviation: 0.01, seed: 1 });
const weight = g.parameter("weight", { shape: [width, classes.length], init: "lecun", seed: 2 });
const bias = g.parameter("bias", { shape: [classes.length], init: "zeros" });
const pooled = g.sequencePool(g.gather(table, ids), offsets, { mode: "sqrt" });
const logits = g.gemm(g.dropout(pooled, { ratio: 0.5, seed: 3 }), weight, { c: bias });

const trainer = g.trainer({
  loss: g.softmaxCrossEntropy(logits, labels),
  optimizer: { kind: "adamw", learningRate: 1e-2 },
});
console.log(`${train.length} texts, ${classes.length} classes, ${vocabulary.length} words`);
fit(trainer, train, toFeeds, { epochs, batchSize: 32 });
console.log(`Held-out accuracy: ${accuracy(trainer, logits, test, toFeeds)}`);
console.log(`The commonest class: ${baseline(test)}`);

if (out) {
  await writeFile(out, trainer.toOnnx({ logits }));
  await writeFile(`${out}.json`, JSON.stringify({ classes, vocabulary }));
}
engine.dispose();
