import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { readTask } from "./exported.mjs";
import { domesticCat } from "./image_classifier.mjs";
import { checkedLogits } from "./static_int8.mjs";
import { argmax, unstack } from "./tensors.mjs";

const folder = await hubFolders.resnet_int8();
const { labels, catAndCoffee } = readTask(folder);

test("ResNet-18 in int8 names a cat and an espresso", async (t) => {
  const logits = await checkedLogits(t, {
    path: join(folder, "qdq.onnx"),
    floatPath: join(folder, "float.onnx"),
    feeds: { pixel_values: catAndCoffee },
  });
  const [first, second] = unstack(logits).map((scores) => labels[argmax(scores)]);
  assert.match(first, domesticCat);
  assert.equal(second, "espresso");
});
