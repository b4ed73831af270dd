// Trains a language model to predict each next token. Serves Node and a page.
import { emptyCache } from "./decoding.mjs";
import { integers } from "./inputs.mjs";

/** @typedef {import("./decoding.mjs").Inputs} Inputs */

/** @param {import("fourlane").Graph} g @param {number} vocabularySize */
export function nextTokenLoss(g, vocabularySize) {
  const logits = g.reshape(g.cast(g.value("logits"), "float32"), [-1, vocabularySize]);
  return g.softmaxCrossEntropy(logits, g.input("labels", { type: "int64", shape: ["tokens"] }));
}

/** For one text, with an empty cache. @param {Inputs} inputs @param {number[]} tokens */
export function promptFeeds(inputs, tokens) {
  /** @param {(token: number, position: number) => number} make */
  const row = (make) => integers([1, tokens.length], tokens.map(make));
  const hasPositions = inputs.some(({ name }) => name === "position_ids");
  return {
    input_ids: row((token) => token),
    attention_mask: row(() => 1),
    ...(hasPositions && { position_ids: row((_, position) => position) }),
    ...emptyCache(inputs),
  };
}

/** The last token is only a label. @param {Inputs} inputs @param {number[]} tokens */
export function nextTokenFeeds(inputs, tokens) {
  const labels = integers([tokens.length - 1], tokens.slice(1));
  return { ...promptFeeds(inputs, tokens.slice(0, -1)), labels };
}
