// One answer, as its reader sees it.

import { checkNotAborted, untilAborted } from "../io/abort.ts";
import type { Step } from "./protocol.ts";

/** The counts and times of a generation. */
export interface GenerationStats {
  /** The length of the prompt, with what the chat template adds. */
  readonly promptTokens: number;
  /** How many of those were in the cache already, and were not computed again. */
  readonly reusedTokens: number;
  /** How many tokens have been generated. */
  readonly tokens: number;
  /** The milliseconds from the tokenized prompt to the first generated token. */
  readonly promptMs: number;
  /** The milliseconds from the first generated token to the latest, so for `tokens - 1` of them. */
  readonly decodeMs: number;
  /**
   * "stop" after an end token or a stop string, "length" at `maxTokens` or the end of the context,
   * and "aborted" if you have stopped it. It is undefined until then, and after any other error.
   */
  readonly finishReason: "stop" | "length" | "aborted" | undefined;
}

/**
 * The pieces of a text, for `for await`. It starts when you ask for the first, and leaving the loop
 * stops it. You can read it once.
 */
export interface Generation extends AsyncIterable<string> {
  /** As of the latest piece that you have read. */
  readonly stats: GenerationStats;
  /** The ids of the tokens so far. They include the token that has ended the text. */
  readonly tokens: readonly number[];
}

/** Starts the work, as `Pipeline.generate` does. */
type Start = (onStep: (step: Step) => void, signal: AbortSignal) => Promise<void>;

/**
 * The model does not wait for the reader. So a reader that stops asking, or that starts another
 * generation inside its loop, holds up nothing. `checkAlive` throws once the generator is disposed.
 */
export function createGeneration(
  start: Start,
  checkAlive: () => void,
  signal: AbortSignal | undefined,
): Generation {
  const tokens: number[] = [];
  let stats: GenerationStats = {
    promptTokens: 0,
    reusedTokens: 0,
    tokens: 0,
    promptMs: 0,
    decodeMs: 0,
    finishReason: undefined,
  };

  async function* read(): AsyncGenerator<string> {
    const unread: Step[] = [];
    const stopper = new AbortController();
    const stop = (): void => stopper.abort();
    let wake = (): void => {};
    let failure: { error: unknown } | undefined;
    let hasThrown = false;
    try {
      checkNotAborted(signal);
      signal?.addEventListener("abort", stop);
      const onStep = (step: Step): void => {
        unread.push(step);
        wake();
      };
      untilAborted(start(onStep, stopper.signal), signal).catch((error) => {
        failure = { error };
        wake();
      });
      while (stats.finishReason === undefined) {
        checkNotAborted(signal);
        checkAlive();
        const step = unread.shift();
        if (step !== undefined) {
          tokens.push(step.token);
          stats = step.stats;
          if (step.text) yield step.text;
        } else if (failure) {
          throw failure.error;
        } else {
          await new Promise<void>((resolve) => {
            wake = resolve;
          });
        }
      }
    } catch (error) {
      hasThrown = true;
      throw error;
    } finally {
      signal?.removeEventListener("abort", stop);
      stop();
      if (stats.finishReason === undefined && (signal?.aborted || !hasThrown))
        stats = { ...stats, finishReason: "aborted" };
    }
  }

  const pieces = read();
  return {
    tokens,
    get stats() {
      return stats;
    },
    [Symbol.asyncIterator]: () => pieces,
  };
}
