// Teaches SmolLM2-135M-Instruct in int4 to answer with commands, and saves what it has learned.
// The model comes from huggingface.co, unless --model names a copy of its folder.
import { existsSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { parseArgs } from "node:util";
import { SingleBar } from "cli-progress";
import { loadGenerator } from "fourlane/text";
import { printable, quit } from "./lib/command.mjs";
import { heldOut, lessons } from "./lib/home_commands.mjs";

const usage =
  "usage: node teach_format.mjs [--model <folder or URL>] [--epochs <n>] [--out <file>]";
const hub = process.env.HF_ENDPOINT || "https://huggingface.co";
const smolLm2 = `${hub}/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main`;

function readOptions() {
  try {
    const { model, epochs, out } = parseArgs({
      options: {
        model: { type: "string", default: smolLm2 },
        epochs: { type: "string" },
        out: { type: "string", default: "adapter_model.safetensors" },
      },
    }).values;
    if (epochs !== undefined && !/^[1-9]\d*$/.test(epochs)) quit(usage);
    if (!existsSync(dirname(out))) quit(`There is no folder ${dirname(out)} to write to.`);
    return { model, epochs: epochs ? Number(epochs) : undefined, out };
  } catch (error) {
    quit(`${/** @type {Error} */ (error).message}\n${usage}`);
  }
}

/**
 * Counts the exact answers to requests that the model was not taught, and shows the first.
 * @param {import("fourlane/text").TextGenerator} chat
 * @param {string} when
 */
async function examine(chat, when) {
  const answers = [];
  for (const { prompt } of heldOut) {
    const messages = [{ role: "user", content: prompt }];
    let answer = "";
    for await (const piece of chat.generate(messages, { maxTokens: 24, temperature: 0 }))
      answer += piece;
    answers.push(answer.trim());
  }
  const right = answers.filter((answer, i) => answer === heldOut[i].completion).length;
  const percent = Math.round((100 * right) / heldOut.length);
  console.log(`Held-out accuracy ${when}: ${percent}% (${right} of ${heldOut.length})`);
  console.log(`  ${heldOut[0].prompt} -> ${printable(answers[0].split("\n")[0])}`);
}

/** @param {import("fourlane/text").TextGenerator} chat @param {number | undefined} epochs */
async function teach(chat, epochs) {
  const bar = new SingleBar({
    format: "[{bar}] {percentage}%  epoch {epoch}  loss {loss}  {eta_formatted} left",
    noTTYOutput: true,
  });
  const start = performance.now();
  const { adapter, steps } = await chat
    .fineTune(lessons, {
      epochs,
      onProgress({ step, steps, epoch, loss }) {
        const figures = { epoch, loss: loss.toFixed(3) };
        if (step === 1) bar.start(steps, step, figures);
        else bar.update(step, figures);
      },
    })
    .finally(() => bar.stop());
  const seconds = ((performance.now() - start) / 1000).toFixed(1);
  console.log(`Learned from ${lessons.length} examples in ${steps} steps and ${seconds} s.`);
  return adapter;
}

const { model, epochs, out } = readOptions();
console.error("Loading the model…");
// Training loads the model again, which without `cache` would be another download.
const chat = await loadGenerator(model, { cache: true, threads: "auto" }).catch((error) =>
  quit(`Could not load ${model}: ${error.message}`),
);
try {
  await examine(chat, "before");
  const adapter = await teach(chat, epochs);
  writeFileSync(out, adapter);
  await examine(chat, "after");
  console.log(`Wrote ${out} (${(adapter.length / 1e6).toFixed(1)} MB).`);
} catch (error) {
  quit(/** @type {Error} */ (error).message);
}
chat.dispose();
