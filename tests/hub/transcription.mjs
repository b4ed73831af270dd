// Whisper-tiny, from samples to words.
import { join } from "node:path";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { floats } from "../models/inputs.mjs";
import { readTask, readTokenizer } from "./exported.mjs";
import { generateFromSource } from "./generation.mjs";

const folder = await hubFolders.whisper();
export const whisper = readTask(folder);
const tokenizer = readTokenizer(folder);

/** Interpolates linearly to Whisper's rate, and pads with silence to its length. */
function resampled({ samples, rate }) {
  return Float32Array.from({ length: whisper.sampleCount }, (_, i) => {
    const place = (i * rate) / whisper.rate;
    const [before = 0, after = 0] = samples.subarray(Math.floor(place), Math.floor(place) + 2);
    return before + (after - before) * (place % 1);
  });
}

/** Without case or punctuation, which speech does not have. */
export const wordsOf = (text) => text.toLowerCase().match(/[a-z']+/g) ?? [];

export async function featuresOf(load, exporter, recording) {
  // DFT is only in the full engine. Published exports leave this step to JavaScript.
  const extract = await load(join(folder, exporter, "features.onnx"), { engine: "full" });
  const samples = floats([1, whisper.sampleCount], resampled(recording));
  return (await extract({ samples })).features;
}

export async function wordsHeard(load, exporter, features) {
  const request = { ...whisper, source: features };
  const tokens = await generateFromSource(load, join(folder, exporter), request);
  return wordsOf(tokenizer.decode(tokens, { skip_special_tokens: true }));
}
