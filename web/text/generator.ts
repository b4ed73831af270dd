import { disposeKey, type Resource } from "../base/disposable.ts";
import { FourlaneError } from "../base/errors.ts";
import { createGeneration, type Generation } from "./generation.ts";
import type { Pipeline, Step } from "./protocol.ts";
import {
  type ChatMessage,
  checkedRequest,
  type GenerateOptions,
  type Request,
  refuse,
} from "./request.ts";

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
}

/** Gives a pipeline one job at a time. */
class JobQueue {
  readonly #pipeline: Pipeline;
  /** Settles when the jobs so far have. */
  #last: Promise<unknown> = Promise.resolve();
  #isDisposed = false;
  resetsNext = false;

  constructor(pipeline: Pipeline) {
    this.#pipeline = pipeline;
  }

  add(request: Request, onStep: (step: Step) => void, signal: AbortSignal): Promise<void> {
    const done = this.#last.then(() => {
      this.checkAlive();
      if (signal.aborted) return;
      const job = { ...request, resets: this.resetsNext };
      this.resetsNext = false;
      return this.#pipeline.generate(job, onStep, signal);
    });
    this.#last = done.catch(() => {});
    return done;
  }

  checkAlive(): void {
    if (this.#isDisposed) throw new FourlaneError("disposed", "the generator is disposed");
  }

  dispose(): void {
    this.#isDisposed = true;
    this.#pipeline.dispose();
  }
}

/** Ends the worker of a generator that nobody has any more. */
let dropped: FinalizationRegistry<Pipeline> | undefined;

const end = (pipeline: Pipeline): void => pipeline.dispose();

export function generatorOn(pipeline: Pipeline): TextGenerator {
  const queue = new JobQueue(pipeline);
  dropped ??= new FinalizationRegistry(end);
  dropped.register(queue, pipeline);
  const { contextLength, hasChatTemplate } = pipeline.traits;
  const dispose = (): void => queue.dispose();
  return {
    get device() {
      return pipeline.traits.device;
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
