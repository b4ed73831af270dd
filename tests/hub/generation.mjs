// Greedy generation of one sequence, with a key-value cache.
import { join } from "node:path";
import { argmax, integerRows, unstack } from "./tensors.mjs";

export const nextToken = ({ logits }) => argmax(unstack(unstack(logits)[0]).at(-1));

/** The cache among a step's outputs, under the names by which the next step reads it. */
export function cacheAfter(outputs) {
  const present = Object.entries(outputs).filter(([name]) => name.startsWith("present."));
  return Object.fromEntries(present.map(([name, part]) => [name.replace("present", "past"), part]));
}

const mostTokens = 40;

/** Runs the two graphs of scripts/hub/encoder_decoder.py. The tokens returned include `end`. */
export async function generateFromSource(load, folder, { source, prompt, end }) {
  const start = await load(join(folder, "start.onnx"));
  const step = await load(join(folder, "step.onnx"));
  const first = await start({ source, decoder_input_ids: integerRows(prompt) });
  const tokens = [nextToken(first)];
  let outputs = first;
  while (tokens.at(-1) !== end && tokens.length < mostTokens) {
    const decoder_input_ids = integerRows(tokens.slice(-1));
    outputs = await step({ ...first, ...cacheAfter(outputs), decoder_input_ids });
    tokens.push(nextToken(outputs));
  }
  return tokens;
}
