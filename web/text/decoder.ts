// Runs a language model, and keeps its key-value cache for as long as the tokens agree.

import { copyInto, newArray } from "../base/arrays.ts";
import { elementCount } from "../base/shape.ts";
import type { Tensor } from "../base/tensor.ts";
import type { DeviceModel, DeviceStatefulModel } from "../model/device_model.ts";
import type { Model } from "../model/model.ts";
import type { StatefulModel } from "../model/stateful.ts";
import type { Json } from "./folder.ts";
import { DecoderInputs } from "./inputs.ts";
import { lastLogits } from "./logits.ts";

/** A prompt is read in runs of this many tokens, which bounds their memory and the wait for a stop. */
const chunkTokens = 256;

/** About how much faster a token is read among many than alone. */
const gainOfChunks = 4;

function firstAlong(axis: number, count: number, { type, shape, data }: Tensor): Tensor {
  const entry = elementCount(shape.slice(axis + 1));
  const rows = elementCount(shape.slice(0, axis));
  const [from, to] = [(shape[axis] as number) * entry, count * entry];
  const kept = newArray(type, rows * to);
  for (let row = 0; row < rows; row++)
    copyInto(kept.subarray(row * to), data.subarray(row * from, row * from + to));
  return { type, shape: shape.map((size, i) => (i === axis ? count : size)), data: kept } as Tensor;
}

export class Decoder {
  readonly #inputs: DecoderInputs;
  readonly #stateful: StatefulModel | DeviceStatefulModel;
  /** The tokens that the states stand for. */
  #cached: number[] = [];
  /** States that have been cut back, and replace the engine's in the next run. */
  #shortened: Record<string, Tensor> | undefined;

  constructor(model: Model | DeviceModel, config: Json) {
    this.#inputs = new DecoderInputs(model.inputs, model.outputs, config);
    const carry = Object.fromEntries(this.#inputs.states.map(({ output, name }) => [output, name]));
    this.#stateful = model.stateful(carry, { outputs: ["logits"] });
  }

  reset(): void {
    this.#cached = [];
    this.#shortened = undefined;
    this.#stateful.reset();
  }

  /**
   * A merged decoder's branch for a cache was traced with one new token, and may lack the causal
   * mask that several need.
   */
  get #isMerged(): boolean {
    return this.#inputs.get("use_cache_branch") !== undefined;
  }

  /** Keeps what the cache has of this prompt's start, and returns the number of those tokens. */
  async rewindTo(prompt: readonly number[]): Promise<number> {
    const cached = this.#cached;
    let shared = 0;
    // The last token is run in any case, for its logits.
    while (shared < prompt.length - 1 && prompt[shared] === cached[shared]) shared++;
    const isWorthIt = !this.#isMerged || (prompt.length - shared) * gainOfChunks <= prompt.length;
    if (shared === 0 || !isWorthIt) this.reset();
    else if (shared < cached.length) await this.#guarded(() => this.#shorten(shared));
    return this.#cached.length;
  }

  /** Starts over if a state cannot be cut back: it is recurrent, or a window that has moved on. */
  async #shorten(length: number): Promise<void> {
    const shortened: Record<string, Tensor> = {};
    for (const { name, timeAxis } of this.#inputs.states) {
      if (timeAxis === undefined) return this.reset();
      const state = this.#shortened?.[name] ?? (await this.#stateful.state(name));
      if (state.shape[timeAxis] !== this.#cached.length) return this.reset();
      shortened[name] = firstAlong(timeAxis, length, state);
    }
    this.#shortened = shortened;
    this.#cached.length = length;
  }

  /** After a failure the states are unknown, and a GPU may have lost them. */
  async #guarded<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    try {
      return await work();
    } catch (error) {
      this.reset();
      throw error;
    }
  }

  #chunkAfter(past: number): number {
    if (this.#inputs.states.length === 0) return Infinity;
    if (this.#inputs.get("input_ids")?.shape?.[1] === 1) return 1;
    if (this.#isMerged) return past > 0 ? 1 : Infinity;
    return chunkTokens;
  }

  /**
   * Runs the model once on `tokens`, which must go on from those in the cache. Returns the logits of
   * the next token, or undefined if some are left for another call.
   */
  async advance(tokens: readonly number[]): Promise<Float32Array | undefined> {
    const past = this.#cached.length;
    const chunk = tokens.slice(past, past + this.#chunkAfter(past));
    const feeds = Object.assign(this.#inputs.feeds(chunk, past), this.#shortened);
    const { logits } = await this.#guarded(() => this.#stateful.run(feeds));
    this.#shortened = undefined;
    if (this.#inputs.states.length > 0) for (const token of chunk) this.#cached.push(token);
    return past + chunk.length === tokens.length ? lastLogits(logits as Tensor) : undefined;
  }
}
