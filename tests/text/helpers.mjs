import { load } from "fourlane";
import { loadGenerator } from "fourlane/text";
import { testedBuild } from "../support/engine.mjs";
import { modelFolder, transformer, vocabularySize } from "../support/language_models.mjs";

/** A generator for these files, until the test ends. */
export async function generatorFor(t, files, options) {
  const chat = await loadGenerator(modelFolder(t, files), { ...testedBuild, ...options });
  t.after(() => chat.dispose());
  return chat;
}

export async function readAll(generation) {
  const pieces = [];
  for await (const piece of generation) pieces.push(piece);
  return { pieces, text: pieces.join(""), tokens: generation.tokens, stats: generation.stats };
}

/** The likeliest tokens by the plainest means: no cache, and the whole text in each run. */
export async function plainlyGenerated(prompt, count, options) {
  const files = transformer({ ...options, hasCache: false, hasPositions: false });
  const model = await load(files["onnx/model.onnx"], testedBuild);
  const tokens = [...prompt];
  while (tokens.length < prompt.length + count) {
    const logits = model.run({ input_ids: [tokens] }).logits.data.subarray(-vocabularySize);
    tokens.push(logits.indexOf(Math.max(...logits)));
  }
  model.dispose();
  return tokens.slice(prompt.length);
}
