// Holds a chat with SmolLM2-135M-Instruct in int4, and prints each answer as it comes.
// The model comes from huggingface.co on every run, unless --model names a copy of its folder.
import { parseArgs } from "node:util";
import { loadGenerator } from "fourlane/text";
import { printable, quit } from "./lib/command.mjs";

const hub = process.env.HF_ENDPOINT || "https://huggingface.co";
const { values: options, positionals: questions } = parseArgs({
  allowPositionals: true,
  options: {
    model: { type: "string", default: `${hub}/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main` },
    limit: { type: "string", default: "200" },
  },
});
if (questions.length === 0 || !/^[1-9]\d*$/.test(options.limit))
  quit('usage: node generate_text.mjs "<question>" ... [--model <folder or URL>] [--limit 200]');

let shownPercent = -1;
/** @param {import("fourlane").Progress} progress */
function onProgress({ loaded, total }) {
  const percent = total ? Math.floor((100 * loaded) / total) : 0;
  if (percent !== shownPercent) process.stderr.write(`\rLoading the model: ${percent}%`);
  shownPercent = percent;
}

const chat = await loadGenerator(options.model, { onProgress }).catch((error) =>
  quit(`\nCould not load ${options.model}: ${error.message}`),
);
process.stderr.write("\n\n");

/** @type {import("fourlane/text").ChatMessage[]} */
const messages = [];
for (const question of questions) {
  messages.push({ role: "user", content: question });
  const generation = chat.generate(messages, { maxTokens: Number(options.limit) });
  let answer = "";
  for await (const piece of generation) {
    answer += piece;
    process.stdout.write(printable(piece));
  }
  console.log();
  messages.push({ role: "assistant", content: answer });

  const { promptTokens, reusedTokens, promptMs, tokens, decodeMs } = generation.stats;
  const rate = tokens > 1 ? (1000 * (tokens - 1)) / decodeMs : 0;
  console.error(
    `\nReused ${reusedTokens} tokens, read ${promptTokens - reusedTokens} in ${Math.round(promptMs)} ms,`,
    `and went on at ${rate.toFixed(1)} tokens per second.\n`,
  );
}
chat.dispose();
