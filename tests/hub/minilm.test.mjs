import assert from "node:assert/strict";
import { join } from "node:path";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { miniLmFolder } from "../../scripts/lib/models.mjs";
import { readTokenizer } from "./exported.mjs";
import { paddedBatch } from "./padded_batch.mjs";
import { argmax, cosine, unstack } from "./tensors.mjs";
import { testOnBothEngines } from "./trial.mjs";

const folder = await hubFolders.minilm();
const tokenizer = readTokenizer(await miniLmFolder());

const question = "How do I make bread?";
const answer = "Knead the dough and let it rise for an hour before baking.";
const candidates = ["How do I get to the airport?", answer, "Heavy rain is expected."];

testOnBothEngines("MiniLM (fused) finds the answer in a padded batch", async (load) => {
  const run = await load(join(folder, "fused", "model.onnx"));
  const { last_hidden_state } = await run(paddedBatch(tokenizer, [question, ...candidates]));
  const [wanted, ...offered] = unstack(last_hidden_state).map((tokens) => unstack(tokens)[0].data);
  const closest = argmax({ data: offered.map((vector) => cosine(vector, wanted)) });
  assert.equal(candidates[closest], answer);
});
