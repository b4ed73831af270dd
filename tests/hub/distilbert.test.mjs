import assert from "node:assert/strict";
import { join } from "node:path";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { rangeOf } from "../models/compare.mjs";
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

// One rounding to float16 can be off by 2^-11, which is half of the usual bound, and engines
// differ in which intermediate results they round. This allows one for each of the 12 sublayers.
const float16Tolerance = 12 * 2 ** -11;

function compareFloat16(actual, expected) {
  const errors = Object.entries(expected).map(([name, reference]) => {
    const { type, shape, data } = actual[name];
    assert.deepEqual([type, shape], [reference.type, reference.shape]);
    const worst = data.reduce((most, x, i) => Math.max(most, Math.abs(x - reference.data[i])), 0);
    const error = worst / rangeOf(reference);
    assert.ok(error <= float16Tolerance, `${name} is off by ${error} of its range`);
    return error;
  });
  return Math.max(...errors);
}

const title = (variant) => `DistilBERT (${variant}) tells the sentiments of a padded batch`;

for (const variant of [...exporters, "fused"]) {
  testOnBothEngines(title(variant), classifying(variant));
}
testOnBothEngines(title("float16"), classifying("float16"), compareFloat16);
