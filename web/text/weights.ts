// The weights of tokens, which are their probabilities but for a factor.

/** e^-x at steps of 1/64, until it is far too small to count beside 1. */
const steps = 64;
const range = 100;
let powers: Float64Array | undefined;

export class Weights {
  /** The running sums, after a zero. */
  #sums = new Float64Array();

  /** Returns the sum of the weights. No logit may be above `top`, whose weight is 1. */
  set(logits: Float32Array, top: number, temperature: number): number {
    powers ??= new Float64Array(steps * range).map((_, i) => Math.exp(-i / steps));
    if (this.#sums.length <= logits.length) this.#sums = new Float64Array(logits.length + 1);
    const [table, sums] = [powers, this.#sums];
    const scale = Math.min(steps / temperature, Number.MAX_VALUE);
    let sum = 0;
    for (let i = 0; i < logits.length; i++) {
      const x = (top - (logits[i] as number)) * scale;
      if (x < steps * range) {
        // Right to a millionth, and faster than Math.exp.
        const step = x | 0;
        const rest = (x - step) * (1 / steps);
        sum += (table[step] as number) * (1 - rest * (1 - rest * 0.5));
      }
      sums[i + 1] = sum;
    }
    return sum;
  }

  /** Of the token whose share holds `point`, which must be below the sum of all. */
  indexAt(point: number): number {
    const sums = this.#sums;
    let index = 0;
    while ((sums[index + 1] as number) <= point) index++;
    return index;
  }

  /** The first running sum that reaches `least`, which must not be above the sum of all. */
  firstSumFrom(least: number): number {
    return this.#sums.subarray(1).find((sum) => sum >= least) as number;
  }

  /** The sum for the tokens that `likeliest` puts ahead of `id`. */
  sumAhead(logits: Float32Array, id: number): number {
    const [sums, own] = [this.#sums, logits[id] as number];
    let sum = 0;
    for (let i = 0; i < logits.length; i++) {
      const logit = logits[i] as number;
      if (logit > own || (logit === own && i < id))
        sum += (sums[i + 1] as number) - (sums[i] as number);
    }
    return sum;
  }
}
