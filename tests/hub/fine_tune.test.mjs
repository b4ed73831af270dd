// Fine-tunes MiniLM with the example, and runs the result in onnxruntime.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { fineTune } from "../../examples/fine_tune.mjs";
import { readTexts } from "../../examples/lib/texts.mjs";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { miniLmFolder, modelPath } from "../../scripts/lib/models.mjs";
import { checkExport } from "../export/trained.mjs";
import { startEngine } from "../support/engine.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { readTokenizer } from "./exported.mjs";
import { paddedBatch } from "./padded_batch.mjs";
import { argmax, cosine, unstack } from "./tensors.mjs";
import { assertExplains, runExample, runInOnnxRuntime, subjects } from "./training.mjs";

const fortunes = await hubFolders.fine_tune();
const folder = await miniLmFolder();
const tokenizer = readTokenizer(folder);

/** One for each subject. */
const sentences = [
  "The professor gave her students an exam at the university.",
  "Fry the onions in butter, and serve them with bread and cheese.",
  "The judge asked the lawyer to call a witness.",
  "I love you with all my heart.",
  "The pitcher won the baseball game for his team in the last inning.",
];

/** The sum of a text's token vectors, in the model as it comes. */
async function untrainedEmbedding(text) {
  const outputs = await runInOnnxRuntime(await modelPath("minilm"), paddedBatch(tokenizer, [text]));
  const tokens = unstack(unstack(outputs.last_hidden_state)[0]).map(({ data }) => data);
  return tokens.reduce((sum, next) => sum.map((x, i) => x + next[i]));
}

test("MiniLM's last layer learns the subjects of fortunes, and onnxruntime agrees", async (t) => {
  const engine = await startEngine();
  t.after(() => engine.dispose());
  const { trainer, outputs, heldOut } = fineTune(engine, folder, readTexts(fortunes, subjects));
  t.diagnostic(`held-out accuracy: ${heldOut}`);
  // The commonest of the five subjects has 23%.
  assert.ok(Number.parseFloat(heldOut) >= 75, heldOut);

  // A layer has six matrices with their biases, and two norms.
  const count = (pattern) => trainer.parameters.filter((name) => pattern.test(name)).length;
  assert.deepEqual([/MatMul/, /layer\.5\./, /^head\./, /./].map(count), [6, 10, 2, 18]);

  const feeds = paddedBatch(tokenizer, sentences);
  const { logits, embedding } = await checkExport(t, trainer, outputs, feeds);
  assert.deepEqual(unstack(logits).map(argmax), [0, 1, 2, 3, 4]);
  // The head comes after the embedding, so only the encoder's own weights can have moved it.
  const likeness = cosine(unstack(embedding)[0].data, await untrainedEmbedding(sentences[0]));
  t.diagnostic(`cosine to the untrained embedding: ${likeness.toFixed(3)}`);
  assert.ok(likeness < 0.99, `${likeness}`);
});

test("the example writes its model", async (t) => {
  const lines = (word) => [1, 2, 3, 4, 5].map((count) => `${count} ${word}`).join("\n");
  const texts = temporaryFolder(t, { cats: lines("cats"), trains: lines("trains") });
  const path = join(temporaryFolder(t), "model.onnx");
  await runExample(t, "fine_tune", folder, texts, "--out", path);
  const { logits } = await runInOnnxRuntime(path, paddedBatch(tokenizer, ["One cat."]));
  assert.deepEqual(logits.shape, [1, 2]);
});

test("the example explains a missing model or missing texts", async (t) => {
  await assertExplains(/^usage: /, "fine_tune", folder);
  await assertExplains(/must hold onnx\/model.onnx/, "fine_tune", temporaryFolder(t), fortunes);
  await assertExplains(/apt install fortunes/, "fine_tune", folder, temporaryFolder(t));
});
