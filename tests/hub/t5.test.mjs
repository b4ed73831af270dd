import assert from "node:assert/strict";
import { join } from "node:path";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { readTask, readTokenizer } from "./exported.mjs";
import { generateFromSource } from "./generation.mjs";
import { exporters, testOnBothEngines } from "./trial.mjs";

const folder = await hubFolders.t5();
const task = readTask(folder);
const tokenizer = readTokenizer(folder);

for (const exporter of exporters) {
  testOnBothEngines(`T5-small (${exporter}) translates as PyTorch does`, async (load) => {
    const tokens = await generateFromSource(load, join(folder, exporter), task);
    const translation = tokenizer.decode(tokens, { skip_special_tokens: true });
    assert.equal(translation, "Das Haus ist wunderbar und der Garten ist klein.");
    assert.deepEqual(tokens, task.pytorchTokens);
  });
}
