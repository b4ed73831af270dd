import { join } from "node:path";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { readTokenizer } from "./exported.mjs";
import { testLanguageModel } from "./language_model.mjs";

const folder = await hubFolders.distilgpt2_int8();

testLanguageModel("distilgpt2 in int8", {
  path: join(folder, "model.onnx"),
  tokenizer: readTokenizer(folder),
  // Its activations are rounded to 8 bits, under one scale that a few outliers set.
  margin: 1,
});
