import assert from "node:assert/strict";
import { join } from "node:path";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { readTask } from "./exported.mjs";
import { cacheAfter, nextToken } from "./generation.mjs";
import { integerRows } from "./tensors.mjs";
import { exporters, testOnBothEngines } from "./trial.mjs";

const folder = await hubFolders.distilgpt2();
const { prompt, pytorchTokens, emptyCache } = readTask(folder);

for (const variant of [...exporters, "fused"]) {
  testOnBothEngines(`distilgpt2 (${variant}) continues a prompt as PyTorch does`, async (load) => {
    const step = await load(join(folder, variant, "model.onnx"));
    const tokens = [...prompt];
    let cache = emptyCache;
    let cached = 0;
    while (tokens.length < prompt.length + pytorchTokens.length) {
      const outputs = await step({
        input_ids: integerRows(tokens.slice(cached)),
        attention_mask: integerRows(tokens.map(() => 1)),
        position_ids: integerRows([...tokens.keys()].slice(cached)),
        ...cache,
      });
      cache = cacheAfter(outputs);
      cached = tokens.length;
      tokens.push(nextToken(outputs));
    }
    assert.deepEqual(tokens.slice(prompt.length), pytorchTokens);
  });
}
