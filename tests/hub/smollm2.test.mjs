import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { readTokenizer } from "./exported.mjs";
import { testLanguageModel } from "./language_model.mjs";
import { testFastPerplexity } from "./perplexity.mjs";
import { runGenerator } from "./text_generator.mjs";

for (const form of ["plain", "gqa"]) {
  const folder = join(await hubFolders.smollm2(), form);
  const name = `SmolLM2 in int4 (${form})`;
  const model = { path: join(folder, "onnx", "model_q4.onnx"), tokenizer: readTokenizer(folder) };
  testLanguageModel(name, { ...model, margin: 0.01 });
  testFastPerplexity(name, model);

  test(`${name} answers a question, in the example`, async (t) => {
    const question = "What is the capital of France?";
    const { ok, stdout, output } = await runGenerator(question, "--model", folder, "--limit", "20");
    assert.ok(ok, output);
    t.diagnostic(stdout.trim());
    assert.match(stdout, /capital of France is Paris/);
    assert.match(output, /[1-9][\d.]* tokens per second/);
  });
}
