// Speaks to scripts/llama_cpp/driver.cpp, in either of its builds.
import { generatedTokens } from "./cases.mjs";

/**
 * @typedef {object} Attention
 * @property {boolean} flash
 * @property {boolean} float32Cache In place of float16.
 */

/**
 * What the driver's `load` takes after the model's path.
 * @param {number} threads
 * @param {Attention} attention
 */
export const loadArguments = (threads, { flash, float32Cache }) =>
  [threads, flash, float32Cache].map(Number);

/**
 * @param {(request: string) => string | Promise<string>} generate
 * @returns {import("./cases.mjs").Contender["sample"]}
 */
export function samplerOf(generate) {
  let lastText = "";
  return async ({ text, prompt, keepsPrompt }) => {
    // The last token runs again, for its logits.
    const kept = keepsPrompt && text === lastText ? prompt.length - 1 : 0;
    lastText = text;
    const answer = await generate([generatedTokens, kept, ...prompt.slice(kept)].join(" "));
    const [promptMs, decodeMs, ...tokens] = answer.split(" ").map(Number);
    return { promptMs, decodeMs, tokens };
  };
}
