import assert from "node:assert/strict";
import { join } from "node:path";
import { readTask } from "./exported.mjs";
import { argmax, unstack } from "./tensors.mjs";
import { exporters, testOnBothEngines } from "./trial.mjs";

/** ImageNet has no plain "cat", and more than one of its kinds fits the photograph. */
export const domesticCat = /^(tabby|tiger cat|Egyptian cat)/;

export function testImageClassifier(name, folder) {
  const { labels, cat, catAndCoffee } = readTask(folder);
  for (const exporter of exporters) {
    testOnBothEngines(`${name} (${exporter}) names a cat and an espresso`, async (load) => {
      const run = await load(join(folder, exporter, "model.onnx"));
      async function classify(pixel_values) {
        const { logits } = await run({ pixel_values });
        return unstack(logits).map((scores) => labels[argmax(scores)]);
      }
      assert.match((await classify(cat))[0], domesticCat);
      const [first, second] = await classify(catAndCoffee);
      assert.match(first, domesticCat);
      assert.equal(second, "espresso");
    });
  }
}
