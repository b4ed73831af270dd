// Feeds a language model that has a key-value cache, on any engine. Serves Node and a page.
import { floats, integers } from "./inputs.mjs";

/**
 * @typedef {import("./engines.mjs").Tensors} Tensors
 * @typedef {readonly Pick<import("fourlane").TensorInfo, "name" | "shape" | "type">[]} Inputs
 * @typedef {(feeds: Tensors) => Tensors | Promise<Tensors>} Run
 * @typedef {(tokens: number[]) => Promise<import("fourlane").PlainTensor>} Sequence
 *   Appends tokens, and returns their logits.
 */

/** @param {Inputs} inputs */
const cacheAmong = (inputs) => inputs.filter(({ name }) => name.startsWith("past"));

/** @param {string} input */
const outputFor = (input) => input.replace(/^[^.]+/, "present");

/** What `model.stateful` takes. @param {Inputs} inputs */
export function cacheAsState(inputs) {
  return Object.fromEntries(cacheAmong(inputs).map(({ name }) => [outputFor(name), name]));
}

/** The cache before the first token. @param {Inputs} inputs */
export function emptyCache(inputs) {
  /** @type {Tensors} */
  const cache = {};
  for (const { name, shape, type } of cacheAmong(inputs)) {
    const [, heads, , headSize] = (shape ?? []).map(Number);
    const empty = [1, heads, 0, headSize];
    cache[name] =
      type === "float16"
        ? { type, shape: empty, data: new Uint16Array() }
        : floats(empty, new Float32Array());
  }
  return cache;
}

/**
 * Does in JavaScript what `model.stateful` does in the engine.
 * @param {Inputs} inputs
 * @param {Run} run
 * @returns {Run}
 */
export function withCacheByHand(inputs, run) {
  const cache = emptyCache(inputs);
  return async (feeds) => {
    const outputs = await run({ ...feeds, ...cache });
    for (const name in cache) cache[name] = outputs[outputFor(name)];
    return outputs;
  };
}

/**
 * @param {Run} run Keeps the cache, which must be empty at first.
 * @returns {Sequence}
 */
export function newSequence(run) {
  let length = 0;
  /** @param {number[]} values */
  const row = (values) => integers([1, values.length], values);
  return async (tokens) => {
    const position_ids = row(tokens.map((_, i) => length + i));
    length += tokens.length;
    const attention_mask = row(Array(length).fill(1));
    return (await run({ input_ids: row(tokens), attention_mask, position_ids })).logits;
  };
}

/** The likeliest token after the last one. @param {import("fourlane").PlainTensor} logits */
export function topToken({ shape, data }) {
  const start = data.length - shape[2];
  let best = start;
  for (let i = start; i < data.length; i++) if (data[i] > data[best]) best = i;
  return best - start;
}
