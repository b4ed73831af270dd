import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { miniLmFolder, modelPath } from "../../scripts/lib/models.mjs";
import { openInFourlane, openInOnnxRuntime, withModel } from "./engines.mjs";
import { readTokenizer } from "./exported.mjs";
import { paddedBatch } from "./padded_batch.mjs";
import { cosine, unstack } from "./tensors.mjs";

const folder = await hubFolders.minilm_int8();
const files = {
  "the hub's file": await modelPath("minilm_int8"),
  "one scale for each tensor": join(folder, "dynamic.onnx"),
  "fused attention": join(folder, "fused.onnx"),
  "fused products": join(folder, "optimized.onnx"),
};

const sentences = [
  "How do I make bread?",
  "Knead the dough and let it rise for an hour before baking.",
  "The train to the airport leaves every twenty minutes.",
  "A cat is asleep on the warm windowsill.",
  "Vector instructions let a processor add four numbers at once.",
  "The central bank raised interest rates again.",
  "Heavy rain is expected along the coast tonight.",
  "Yes.",
];
const tokenizer = readTokenizer(await miniLmFolder());
const batches = [...sentences.map((each) => [each]), [sentences.join(" ")], sentences].map(
  (texts) => paddedBatch(tokenizer, texts),
);

/** For each text of each batch, the sum of its tokens' vectors. */
async function embeddings({ run }) {
  const sums = [];
  for (const feeds of batches) {
    const masks = unstack(feeds.attention_mask);
    for (const [i, text] of unstack((await run(feeds)).last_hidden_state).entries()) {
      const words = unstack(text).filter((_, position) => masks[i].data[position]);
      sums.push(
        words.map(({ data }) => data).reduce((sum, next) => sum.map((x, k) => x + next[k])),
      );
    }
  }
  return sums;
}

const cosines = (a, b) => a.map((vector, i) => cosine(vector, b[i]));
const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

const inFloat = await withModel(openInOnnxRuntime, await modelPath("minilm"), embeddings);

// One value that rounds the other way changes many after it, so two correct engines can differ by a
// part of the quantization's own noise. Then each is held to the float model instead.
for (const [title, path] of Object.entries(files)) {
  test(`MiniLM in int8 (${title}) embeds as well as in onnxruntime`, async (t) => {
    const theirs = await withModel(openInOnnxRuntime, path, embeddings);
    const ours = await withModel(openInFourlane, path, embeddings);
    const least = Math.min(...cosines(ours, theirs));
    const [ourMean, theirMean] = [ours, theirs].map((each) => mean(cosines(each, inFloat)));
    const figures =
      `least cosine to onnxruntime: ${least.toFixed(5)}; mean cosine to float32: ` +
      `${ourMean.toFixed(5)}, and onnxruntime's ${theirMean.toFixed(5)}`;
    t.diagnostic(figures);
    assert.ok(least >= 0.999 || ourMean >= theirMean, figures);
  });
}
