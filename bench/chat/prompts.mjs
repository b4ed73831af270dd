// The texts that the engines read, with their tokens.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";
import { root } from "../../scripts/lib/paths.mjs";

/** @param {string} folder Holds the tokenizer. */
export async function readPrompts(folder) {
  const json = JSON.parse(await readFile(join(folder, "tokenizer.json"), "utf8"));
  const tokenizer = new Tokenizer(json, {});
  /** @param {number[]} tokens */
  const decode = (tokens) => tokenizer.decode(tokens, { clean_up_tokenization_spaces: false });
  const licence = await readFile(join(root, "LICENSE"), "utf8");
  const { ids } = tokenizer.encode(licence.trim().replace(/\s+/g, " "));
  const counting = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12,";
  return {
    decode,
    /** Its sequel is so plain that no rounding of weights or activations changes a token. */
    obvious: { text: counting, prompt: tokenizer.encode(counting).ids },
    /**
     * The start of our licence: real text, which goes on well past the longest prompt.
     * @param {import("./cases.mjs").Case} of
     * @returns {import("./cases.mjs").Work}
     */
    workFor({ promptLength, keepsPrompt }) {
      const prompt = ids.slice(0, promptLength);
      return { text: decode(prompt), prompt, keepsPrompt };
    },
  };
}
