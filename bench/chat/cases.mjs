// The work that every engine does.

/**
 * @typedef {object} Case
 * @property {string} name
 * @property {"prompt" | "decoding"} timed
 * @property {number} promptLength
 * @property {boolean} [keepsPrompt] In the cache between rounds, where it is long and not timed.
 * @property {Record<string, number>} targets The speed-ups over llama.cpp's builds, at one thread.
 *
 * @typedef {object} Work
 * @property {string} text
 * @property {number[]} prompt The tokens of `text`.
 * @property {boolean} [keepsPrompt]
 *
 * @typedef {object} Sample
 * @property {number} promptMs Until the first token.
 * @property {number} decodeMs For all the others.
 * @property {number[]} tokens
 *
 * @typedef {object} Contender
 * @property {(work: Work) => Promise<Sample>} sample
 * @property {() => unknown} [close]
 */

/**
 * After every prompt. That is more shapes than a session keeps plans for, so no round finds the
 * plans of the round before, which a real chat would not find either.
 */
export const generatedTokens = 17;

/** @type {Case[]} */
export const cases = [
  {
    name: "Decoding after 16 tokens",
    timed: "decoding",
    promptLength: 16,
    targets: { wasm: 2.5, native: 0.7 },
  },
  { name: "A prompt of 128 tokens", timed: "prompt", promptLength: 128, targets: { native: 1 } },
  {
    name: "Decoding after 1,000 tokens",
    timed: "decoding",
    promptLength: 1000,
    keepsPrompt: true,
    targets: {},
  },
];

/** The first generated token belongs to the prompt. @param {Case} of @param {Sample} sample */
export function tokensPerSecond({ timed, promptLength }, { promptMs, decodeMs }) {
  return 1000 * (timed === "prompt" ? promptLength / promptMs : (generatedTokens - 1) / decodeMs);
}
