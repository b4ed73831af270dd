// Ranks sentences by how close their meaning is to a query, with all-MiniLM-L6-v2.
// `npm start` downloads that model from huggingface.co, and runs this on its folder.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";
import { load } from "fourlane";

const sentences = [
  "Knead the dough and let it rise for an hour before baking.",
  "The train to the airport leaves every twenty minutes.",
  "A cat is asleep on the warm windowsill.",
  "Vector instructions let a processor add four numbers at once.",
  "The central bank raised interest rates again.",
  "Heavy rain is expected along the coast tonight.",
];
const maxTokens = 256; // The longest text that the model is meant for.

const [folder, ...words] = process.argv.slice(2);
if (!folder) {
  console.error("usage: node semantic_search.mjs <model folder> [query]");
  process.exit(2);
}
const query = words.join(" ").trim() || "How do I make bread?";

/** @param {string} file */
const readJson = async (file) => JSON.parse(await readFile(join(folder, file), "utf8"));
const tokenizer = new Tokenizer(
  await readJson("tokenizer.json"),
  await readJson("tokenizer_config.json"),
);

const start = performance.now();
const model = await load(join(folder, "onnx", "model.onnx"));
const loaded = performance.now();

/**
 * The mean of the text's token vectors, scaled to length one.
 * @param {string} text
 */
function embed(text) {
  const { ids } = tokenizer.encode(text);
  if (ids.length > maxTokens) ids.splice(maxTokens - 1, ids.length - maxTokens);
  const { last_hidden_state: tokens } = model.run({
    input_ids: [ids],
    attention_mask: [ids.map(() => 1)],
    token_type_ids: [ids.map(() => 0)],
  });
  const sum = new Float32Array(tokens.shape[2]);
  for (let i = 0; i < tokens.data.length; i++) sum[i % sum.length] += Number(tokens.data[i]);
  const length = Math.hypot(...sum);
  return sum.map((value) => value / length);
}

const wanted = embed(query);
const ranking = sentences
  .map((text) => ({ text, score: embed(text).reduce((dot, x, i) => dot + x * wanted[i], 0) }))
  .sort((a, b) => b.score - a.score);
const done = performance.now();
model.dispose();

console.log(`\nQuery: ${query}\n`);
for (const { score, text } of ranking) console.log(`${score.toFixed(3).padStart(7)}  ${text}`);
console.log(
  `\nLoaded the model in ${Math.round(loaded - start)} ms,`,
  `and embedded ${sentences.length + 1} texts in ${Math.round(done - loaded)} ms.`,
);
