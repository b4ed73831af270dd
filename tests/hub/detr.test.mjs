import assert from "node:assert/strict";
import { join } from "node:path";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { readTask } from "./exported.mjs";
import { argmax, unstack } from "./tensors.mjs";
import { exporters, testOnBothEngines } from "./trial.mjs";

const folder = await hubFolders.detr();
const { labels, cat, catAndCoffee } = readTask(folder);

/** The labels that a query gives a probability over 0.9. The class "no object" has none. */
function objectsIn(logits) {
  const objects = unstack(logits).flatMap((query) => {
    const best = argmax(query);
    const total = query.data.reduce((sum, logit) => sum + Math.exp(logit - query.data[best]), 0);
    return 1 / total > 0.9 ? (labels[best] ?? []) : [];
  });
  return objects.sort();
}

for (const exporter of exporters) {
  testOnBothEngines(`DETR (${exporter}) names the objects in two photographs`, async (load) => {
    const run = await load(join(folder, exporter, "model.onnx"));
    const detect = async (feeds) => unstack((await run(feeds)).logits).map(objectsIn);
    assert.deepEqual(await detect(cat), [["cat"]]);
    assert.deepEqual(await detect(catAndCoffee), [["cat"], ["cup", "dining table", "spoon"]]);
  });
}
