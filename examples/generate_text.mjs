// Answers a prompt with SmolLM2-135M-Instruct in int4, and prints the text as it comes.
// The model comes from huggingface.co on every run, unless --model names a copy of its folder.
import { readFile } from "node:fs/promises";
import { parseArgs } from "node:util";
import { Tokenizer } from "@huggingface/tokenizers";
import { load } from "fourlane";

const hub = process.env.HF_ENDPOINT || "https://huggingface.co";
const { values: options, positionals: words } = parseArgs({
  allowPositionals: true,
  options: {
    model: { type: "string", default: `${hub}/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main` },
    limit: { type: "string", default: "200" },
  },
});
const prompt = words.join(" ").trim();
const limit = Number(options.limit);
if (!prompt || !Number.isInteger(limit) || limit < 1) {
  console.error("usage: node generate_text.mjs <prompt> [--model <folder or URL>] [--limit 200]");
  process.exit(2);
}

/** @param {string} file */
const placeOf = (file) => `${options.model.replace(/\/$/, "")}/${file}`;

/** @param {string} file */
async function readJson(file) {
  const place = placeOf(file);
  if (!/^https?:/.test(place)) return JSON.parse(await readFile(place, "utf8"));
  const response = await fetch(place);
  if (!response.ok) throw new Error(`could not read ${place}: status ${response.status}`);
  return response.json();
}

let shownPercent = -1;
/** @param {import("fourlane").Progress} progress */
function onProgress({ loaded, total }) {
  const percent = total ? Math.floor((100 * loaded) / total) : 0;
  if (percent !== shownPercent) process.stderr.write(`\rLoading the model: ${percent}%`);
  shownPercent = percent;
}

async function loadFiles() {
  const config = await readJson("tokenizer_config.json");
  const tokenizer = new Tokenizer(await readJson("tokenizer.json"), config);
  const model = await load(placeOf("onnx/model_q4.onnx"), { onProgress });
  return { tokenizer, endToken: tokenizer.token_to_id(config.eos_token), model };
}

const { tokenizer, endToken, model } = await loadFiles().catch((error) => {
  console.error(`\nCould not load ${options.model}: ${error.message}`);
  process.exit(1);
});
process.stderr.write("\n\n");

// The key-value cache stays in the engine: each `present` output feeds its input in the next run.
const inputs = model.inputs.map(({ name }) => name);
const cache = inputs.filter((name) => name.startsWith("past_key_values."));
const decoder = model.stateful(
  Object.fromEntries(cache.map((name) => [name.replace("past_key_values", "present"), name])),
);

let length = 0;
/**
 * Appends tokens to the context, and returns the likeliest next one.
 * @param {number[]} ids
 */
function nextToken(ids) {
  const positions = ids.map((_, i) => length + i);
  length += ids.length;
  const { logits } = decoder.run({
    input_ids: [ids],
    attention_mask: [Array(length).fill(1)],
    ...(inputs.includes("position_ids") && { position_ids: [positions] }),
  });
  const scores = logits.data.subarray(-logits.shape[2]);
  let best = 0;
  for (let i = 1; i < scores.length; i++) if (scores[i] > scores[best]) best = i;
  return best;
}

/** A character may span several tokens, so these wait until theirs is complete. @type {number[]} */
let pending = [];
/** @param {number} token */
function print(token) {
  pending.push(token);
  const text = tokenizer.decode(pending, { skip_special_tokens: true });
  if (text.endsWith("\uFFFD")) return;
  pending = [];
  // A terminal would obey control characters.
  process.stdout.write(text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, ""));
}

// The chat format and the system message that the model was tuned with.
const system = "You are a helpful AI assistant named SmolLM, trained by Hugging Face";
const { ids } = tokenizer.encode(
  `<|im_start|>system\n${system}<|im_end|>\n` +
    `<|im_start|>user\n${prompt}<|im_end|>\n<|im_start|>assistant\n`,
);
const start = performance.now();
let token = nextToken(ids);
const prompted = performance.now();
for (let count = 1; token !== endToken; count++) {
  print(token);
  if (count === limit) break;
  token = nextToken([token]);
}
const rate = (1000 * (length - ids.length)) / (performance.now() - prompted);
decoder.dispose();
model.dispose();

console.log();
console.error(
  `\nRead ${ids.length} tokens in ${Math.round(prompted - start)} ms,`,
  `and went on at ${rate.toFixed(1)} tokens per second.`,
);
