import type { Bytes } from "../base/bytes.ts";
import { disposeKey, type Resource } from "../base/disposable.ts";
import { FourlaneError } from "../base/errors.ts";
import { createGeneration, type Generation } from "./generation.ts";
import type { Step } from "./protocol.ts";
import {
  type ChatMessage,
  checkedRequest,
  type GenerateOptions,
  type Request,
  refuse,
} from "./request.ts";
import { type InTurn, importAdapters, type Slot } from "./slot.ts";
import type { FineTuneExample, FineTuneOptions, FineTuneResult } from "./tuning/options.ts";

/** A language model that is ready to write. It serves its generations one after another. */
export interface TextGenerator extends Resource {
  /** Where the model runs. */
  readonly device: "webgpu" | "cpu";
  /**
   * How many tokens a prompt and its answer may have together. It is `Infinity` if the model's
   * configs do not say.
   */
  readonly contextLength: number;
  /** Whether `generate` takes messages. A base model, such as GPT-2, only continues a string. */
  readonly hasChatTemplate: boolean;
  /**
   * Answers a chat, or continues a string. Pass the whole chat each time: the start that it shares
   * with the last one is not computed again.
   */
  generate(prompt: string | readonly ChatMessage[], options?: GenerateOptions): Generation;
  /** Forgets the key-value cache, so that the next generation computes its whole prompt. */
  reset(): void;
  /** Whether it answers with an adapter. */
  readonly hasAdapter: boolean;
  /**
   * Trains a low-rank adapter on the answers of these examples, in a worker, and then answers with
   * it. It goes on from the present adapter, unless `resume` is false. If it is stopped or fails, the
   * generator stays as it was, and the error's `adapter` has what was learned so far.
   */
  fineTune(
    examples: readonly FineTuneExample[],
    options?: FineTuneOptions,
  ): Promise<FineTuneResult>;
  /**
   * Answers with this adapter from now on, or with null, without one. If the adapter does not fit
   * the model, it throws a `badCheckpoint` error, and the generator stays as it was.
   */
  setAdapter(adapter: Bytes | null): Promise<void>;
}

/** Does one job at a time. */
class JobQueue {
  readonly #slot: Slot;
  /** Settles when the jobs so far have. */
  #last: Promise<unknown> = Promise.resolve();
  resetsNext = false;
  /** The call of `fineTune` that is under way. */
  tuning: Pick<FineTuneOptions, "signal"> | undefined;

  constructor(slot: Slot) {
    this.#slot = slot;
  }

  readonly inTurn: InTurn = (work) => {
    const done = this.#last.then(() => {
      this.checkAlive();
      return work();
    });
    this.#last = done.catch(() => {});
    return done;
  };

  add(request: Request, onStep: (step: Step) => void, signal: AbortSignal): Promise<void> {
    return this.inTurn(() => {
      if (signal.aborted) return;
      const job = { ...request, resets: this.resetsNext };
      this.resetsNext = false;
      return this.#slot.pipeline.generate(job, onStep, signal);
    });
  }

  checkAlive(): void {
    if (this.#slot.disposal.signal.aborted)
      throw new FourlaneError("disposed", "the generator is disposed");
  }

  /** A training that has been stopped changes nothing more, so it is not in the way. */
  checkNotTuning(): void {
    this.checkAlive();
    if (!this.tuning || this.tuning.signal?.aborted) return;
    const message = "the generator is being fine-tuned. Wait for that, or stop it by its signal";
    throw new FourlaneError("badInput", message);
  }
}

/** Ends the worker of a generator that nobody has any more. */
let dropped: FinalizationRegistry<Slot> | undefined;

function end(slot: Slot): void {
  slot.disposal.abort();
  slot.pipeline.dispose();
  slot.options.files = undefined;
}

/** @internal */
export function generatorOn(slot: Slot): TextGenerator {
  const queue = new JobQueue(slot);
  // These have served. The registry holds the slot, so they could keep a dropped generator alive.
  slot.options.signal = slot.options.onProgress = undefined;
  dropped ??= new FinalizationRegistry(end);
  dropped.register(queue, slot);
  const { contextLength, hasChatTemplate } = slot.pipeline.traits;
  const dispose = (): void => end(slot);
  return {
    get device() {
      return slot.pipeline.traits.device;
    },
    get hasAdapter() {
      return slot.adapter !== undefined;
    },
    async fineTune(examples, options) {
      queue.checkNotTuning();
      const tuning = { signal: options?.signal };
      queue.tuning = tuning;
      // A program may empty its list while the script is on its way.
      const copy = Array.isArray(examples) ? [...examples] : examples;
      try {
        return await (await importAdapters(slot)).fineTune(slot, copy, options, queue.inTurn);
      } finally {
        if (queue.tuning === tuning) queue.tuning = undefined;
      }
    },
    async setAdapter(adapter) {
      queue.checkNotTuning();
      return queue.inTurn(async () => (await importAdapters(slot)).setAdapter(slot, adapter));
    },
    contextLength,
    hasChatTemplate,
    generate(prompt, options) {
      const request = checkedRequest(prompt, options);
      const signal = options?.signal ?? undefined;
      if (signal !== undefined && typeof signal.addEventListener !== "function")
        refuse("signal", "an AbortSignal", signal);
      return createGeneration(
        (onStep, stopped) => queue.add(request, onStep, stopped),
        () => queue.checkAlive(),
        signal,
      );
    },
    reset() {
      queue.checkAlive();
      queue.resetsNext = true;
    },
    dispose,
    [disposeKey]: dispose,
  };
}
