// Makes a text classifier of all-MiniLM-L6-v2, by training its last layer and a small head.
import { existsSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";
import { init } from "fourlane";
import { quit, readCommand } from "./lib/command.mjs";
import { accuracy, fit } from "./lib/loop.mjs";
import { baseline, readTexts } from "./lib/texts.mjs";

const files = ["onnx/model.onnx", "tokenizer.json", "tokenizer_config.json"];
const maxTokens = 48; // A step's time grows with this.

/** Pads the texts to the longest. @param {Tokenizer} tokenizer @param {import("./lib/texts.mjs").Text[]} batch */
function paddedFeeds(tokenizer, batch) {
  const rows = batch.map(({ text }) => tokenizer.encode(text).ids);
  for (const ids of rows) ids.splice(maxTokens - 1, ids.length - maxTokens);
  const zeros = Array(Math.max(...rows.map((ids) => ids.length))).fill(0);
  return {
    input_ids: rows.map((ids) => zeros.map((_, i) => ids[i] ?? 0)),
    attention_mask: rows.map((ids) => zeros.map((_, i) => Number(i < ids.length))),
    token_type_ids: rows.map(() => zeros),
    labels: batch.map(({ label }) => label),
  };
}

/** The mean of the tokens' vectors, without the padding. @param {import("fourlane").Graph} g */
export function meanOfTokens(g) {
  const lastAxis = g.constant({ type: "int64", data: [2] });
  const mask = g.op("Unsqueeze", [g.cast(g.value("attention_mask"), "float32"), lastAxis]);
  const sum = g.reduceSum(g.mul(g.value("last_hidden_state"), mask), { axes: [1] });
  return g.div(sum, g.reduceSum(mask, { axes: [1] }));
}

/**
 * @param {import("fourlane").Engine} engine
 * @param {string} folder The model's folder, laid out as on Hugging Face.
 * @param {ReturnType<typeof readTexts>} texts
 */
export function fineTune(engine, folder, { classes, train, test }, epochs = 2) {
  const [model, tokens, config] = files.map((file) => readFileSync(join(folder, file)));
  const tokenizer = new Tokenizer(JSON.parse(`${tokens}`), JSON.parse(`${config}`));
  const toFeeds = (/** @type {typeof train} */ batch) => paddedFeeds(tokenizer, batch);

  const g = engine.graph(model);
  // The matrices' names do not tell their layer. But the weights are listed in the order of use,
  // so those of the last layer are all that follow layer 4's.
  const lastLayer = g.parameters.slice(
    g.parameters.findLastIndex((name) => name.includes("layer.4.")) + 1,
  );
  const weight = g.parameter("head.weight", {
    shape: [384, classes.length],
    init: "lecun",
    seed: 1,
  });
  const bias = g.parameter("head.bias", { shape: [classes.length], init: "zeros" });
  const embedding = meanOfTokens(g);
  const logits = g.gemm(embedding, weight, { c: bias });

  const trainer = g.trainer({
    loss: g.softmaxCrossEntropy(logits, g.input("labels", { type: "int32", shape: ["batch"] })),
    optimizer: { kind: "adamw", learningRate: 1e-3 },
    parameters: [...lastLayer, weight, bias],
    maxGradientNorm: 1,
  });
  fit(trainer, train, toFeeds, { epochs, batchSize: 8 });
  const heldOut = accuracy(trainer, logits, test, toFeeds);
  return { trainer, outputs: { logits, embedding }, heldOut };
}

async function main() {
  const usage = "fine_tune.mjs <model folder> <text folder> [class file ...]";
  const { words, epochs, out = "fine_tuned.onnx" } = readCommand(usage, { least: 2, epochs: 2 });
  const [modelFolder, textFolder, ...classFiles] = words;
  if (!files.every((file) => existsSync(join(modelFolder, file)))) {
    quit(
      `${modelFolder} must hold ${files.join(", ")} of huggingface.co/Xenova/all-MiniLM-L6-v2.\n` +
        "`npm start` downloads them to ~/.cache/fourlane/models/all-MiniLM-L6-v2",
    );
  }
  const texts = readTexts(textFolder, classFiles);
  const engine = await init();
  const { trainer, outputs, heldOut } = fineTune(engine, modelFolder, texts, epochs);
  console.log(`Held-out accuracy: ${heldOut}\nThe commonest class: ${baseline(texts.test)}`);
  writeFileSync(out, trainer.toOnnx(outputs));
  console.log(`Wrote ${out}, whose logits are for: ${texts.classes.join(", ")}`);
  engine.dispose();
}

if (realpathSync(process.argv[1]) === import.meta.filename) await main();
