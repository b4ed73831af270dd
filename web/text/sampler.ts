// Chooses the next token. The steps have the order and the meaning that they have in transformers.

import { likeliest } from "./likeliest.ts";
import { Weights } from "./weights.ts";

export interface Sampling {
  readonly temperature: number;
  readonly topK: number;
  readonly topP: number;
  readonly repetitionPenalty: number;
  readonly seed?: number | undefined;
}

/** MurmurHash3's finalizer, which spreads every bit of a word over all the others. */
function scrambled(word: number): number {
  let bits = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
  return (bits ^ (bits >>> 16)) >>> 0;
}

/** As `Math.random`, but the same on every host. It is SplitMix in 32 bits. */
export function seededRandom(seed: number): () => number {
  let state = scrambled(seed ^ scrambled(Math.floor(seed / 2 ** 32)));
  return () => {
    state = (state + 0x9e3779b9) | 0;
    return scrambled(state) / 2 ** 32;
  };
}

/** How many of the likeliest tokens are tried first for `topP`. They are usually enough. */
const firstNucleus = 64;

export class Sampler {
  readonly #sampling: Sampling;
  readonly #random: () => number;
  readonly #seen: Set<number>;
  readonly #weights = new Weights();

  constructor(sampling: Sampling, prompt: readonly number[]) {
    this.#sampling = sampling;
    this.#random = sampling.seed === undefined ? Math.random : seededRandom(sampling.seed);
    this.#seen = new Set(prompt);
  }

  /** It may change `logits`. */
  next(logits: Float32Array): number {
    const { repetitionPenalty: penalty, temperature } = this.#sampling;
    for (const id of penalty === 1 ? [] : this.#seen) {
      const logit = logits[id] as number;
      logits[id] = logit < 0 ? logit * penalty : logit / penalty;
    }
    const token = temperature === 0 ? (likeliest(logits, 1)[0] as number) : this.#draw(logits);
    this.#seen.add(token);
    return token;
  }

  #draw(logits: Float32Array): number {
    const { temperature, topK, topP } = this.#sampling;
    const weights = this.#weights;
    const hasTopK = topK > 0 && topK < logits.length;
    const ids = likeliest(logits, hasTopK ? topK : firstNucleus);
    const highest = Float32Array.from(ids, (id) => logits[id] as number);
    const weigh = (some: Float32Array): number =>
      weights.set(some, highest[0] as number, temperature);

    const ofHighest = weigh(highest);
    const total = hasTopK ? ofHighest : weigh(logits);
    if (topP * total > ofHighest) return this.#drawFromAll(logits, total);
    if (!hasTopK) weigh(highest);
    const ofNucleus = weights.firstSumFrom(topP * total);
    return ids[weights.indexAt(this.#random() * ofNucleus)] as number;
  }

  /** Draws until the token lies in the nucleus, which costs less than sorting a wide one. */
  #drawFromAll(logits: Float32Array, total: number): number {
    const { topP } = this.#sampling;
    for (;;) {
      const id = this.#weights.indexAt(this.#random() * total);
      if (topP === 1 || this.#weights.sumAhead(logits, id) < topP * total) return id;
    }
  }
}
