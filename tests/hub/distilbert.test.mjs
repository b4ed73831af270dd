import assert from "node:assert/strict";
import { join } from "node:path";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { readTask, readTokenizer } from "./exported.mjs";
import { paddedBatch } from "./padded_batch.mjs";
import { argmax, unstack } from "./tensors.mjs";
import { exporters, testOnBothEngines } from "./trial.mjs";

const folder = await hubFolders.distilbert();
const { labels } = readTask(folder);
const tokenizer = readTokenizer(folder);

const sentiments = {
  "A warm, funny and beautifully acted film that I would gladly watch again.": "POSITIVE",
  "The plot is dull.": "NEGATIVE",
  "It is not bad at all.": "POSITIVE",
};

const classifying = (variant) => async (load) => {
  const run = await load(join(folder, variant, "model.onnx"));
  const { logits } = await run(paddedBatch(tokenizer, Object.keys(sentiments)));
  const found = unstack(logits).map((scores) => labels[argmax(scores)]);
  assert.deepEqual(found, Object.values(sentiments));
};

const title = (variant) => `DistilBERT (${variant}) tells the sentiments of a padded batch`;

for (const variant of [...exporters, "fused", "float16"]) {
  testOnBothEngines(title(variant), classifying(variant));
}
