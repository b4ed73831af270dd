// Checks the arguments of `fineTune`.

import { FourlaneError } from "../../base/errors.ts";
import { quoted, tagOf } from "../../base/messages.ts";
import {
  type ChatMessage,
  checkedPrompt,
  copyAsJson,
  isCount,
  isText,
  type Rule,
  refuse,
} from "../request.ts";

/**
 * A chat whose assistant answers as the model should. A prompt and its completion stand for a
 * user's message and the answer, or for plain text if the model has no chat template.
 */
export type FineTuneExample =
  | readonly ChatMessage[]
  | { readonly messages: readonly ChatMessage[] }
  | { readonly prompt: string; readonly completion: string };

/** How far fine-tuning has come. */
export interface FineTuneProgress {
  /** The step that has just been taken, from 1 to `steps`. */
  readonly step: number;
  readonly steps: number;
  /** The pass over the examples that this step belongs to, from 1. */
  readonly epoch: number;
  /** The mean cross-entropy of the tokens of this step's answers. */
  readonly loss: number;
}

/** Options for fine-tuning. */
export interface FineTuneOptions {
  /** How often each example is seen. The default is from 2 to 10, for about 75 steps. */
  epochs?: number | undefined;
  /** How many examples make one step. The default is 2. More take no more memory. */
  batchSize?: number | undefined;
  /** The rate at its peak. The default is 0.001. */
  learningRate?: number | undefined;
  /**
   * Whether to go on from the generator's adapter, if it has one. That is the default. With false, a
   * new adapter is trained, and replaces the old one only when that has succeeded.
   */
  resume?: boolean | undefined;
  /** The rank of a new adapter. The default is 8. */
  rank?: number | undefined;
  /** The adapter's effect is scaled by `alpha / rank`. The default is twice the rank. */
  alpha?: number | undefined;
  /** The products that a new adapter changes, as for a graph's `lora`. */
  targets?: string | RegExp | readonly (string | RegExp)[] | undefined;
  /** Decides the order of the examples, and how a new adapter starts. The default is 0. */
  seed?: number | undefined;
  /** The variables for the chat template that you will also pass to `generate`. */
  templateVariables?: Readonly<Record<string, unknown>> | undefined;
  /** Stops at once, with an `aborted` error whose `adapter` has what was learned so far. */
  signal?: AbortSignal | undefined;
  /** Called after each step. */
  onProgress?: ((progress: FineTuneProgress) => void) | undefined;
}

/** What fine-tuning has made. */
export interface FineTuneResult {
  /** A safetensors file, for `setAdapter` and for the option `adapter`. */
  readonly adapter: Uint8Array<ArrayBuffer>;
  /** The mean loss of the steps of the last epoch. */
  readonly loss: number;
  readonly steps: number;
}

/** @internal */
export type TuningSettings = Omit<FineTuneOptions, "signal" | "onProgress" | "resume">;

/** @internal */
export type Example = readonly ChatMessage[] | { prompt: string; completion: string };

const positiveCount: Rule = ["an integer above 0", (n: number) => isCount(n) && n > 0];
const positive: Rule = ["a number above 0", (x: number) => Number.isFinite(x) && x > 0];
const isTarget = (target: unknown): boolean => isText(target) || tagOf(target) === "RegExp";

const rules: Readonly<Record<Exclude<keyof FineTuneOptions, "signal">, Rule>> = {
  epochs: positiveCount,
  batchSize: positiveCount,
  learningRate: positive,
  resume: ["true or false", (choice: unknown) => typeof choice === "boolean"],
  rank: positiveCount,
  alpha: positive,
  targets: [
    "a name, a RegExp, or an array of one or more of those",
    (targets: unknown) =>
      Array.isArray(targets)
        ? targets.length > 0 && [...targets].every(isTarget)
        : isTarget(targets),
  ],
  seed: ["an integer of 0 or more", isCount],
  templateVariables: ["an object", (variables: unknown) => tagOf(variables) === "Object"],
  onProgress: ["a function", (listener: unknown) => typeof listener === "function"],
};

/** Grows by each name that has been warned of. */
const quietNames = new Set(["signal"]);

/** @internal Returns a copy, without the signal. */
export function checkedOptions(options: unknown): Omit<FineTuneOptions, "signal"> {
  if (tagOf(options) !== "Object") refuse("the options", "an object", options);
  const checked: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(options as object)) {
    if (value === undefined || value === null || quietNames.has(name)) continue;
    if (Object.hasOwn(rules, name)) {
      const [expected, holds] = rules[name as keyof typeof rules];
      if (!holds(value as never)) refuse(name, expected, value);
      if (name === "templateVariables") checked[name] = copyAsJson(name, value);
      else checked[name] = name === "targets" ? [value].flat() : value;
    } else {
      quietNames.add(name);
      console.warn(`Fourlane has no option ${quoted(name)} for fine-tuning, and ignores it`);
    }
  }
  return checked;
}

/** @internal Names the example in any error of `work`. */
export function forExample<Result>(index: number, work: () => Result): Result {
  try {
    return work();
  } catch (cause) {
    if (!(cause instanceof FourlaneError)) throw cause;
    throw new FourlaneError(cause.code, `example ${index}: ${cause.message}`, { cause });
  }
}

function checkedExample(example: unknown): Example {
  const { messages = example, prompt, completion } = Object(example);
  if (Array.isArray(messages)) return checkedPrompt(messages) as ChatMessage[];
  if (prompt === undefined && completion === undefined)
    refuse("it", "an array of messages, { messages } or { prompt, completion }", messages);
  if (typeof prompt !== "string") refuse("the prompt", "a string", prompt);
  if (typeof completion !== "string") refuse("the completion", "a string", completion);
  return { prompt, completion };
}

/** @internal Returns a copy. */
export function checkedExamples(examples: unknown): Example[] {
  if (!Array.isArray(examples)) refuse("the examples", "an array", examples);
  if (examples.length === 0) throw new FourlaneError("badInput", "there are no examples");
  if (typeof examples[0]?.role === "string") {
    const message = "the examples must be an array of chats, but are one chat. Pass [messages]";
    throw new FourlaneError("badInput", message);
  }
  return Array.from(examples, (example, i) => forExample(i, () => checkedExample(example)));
}
