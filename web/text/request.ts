// Checks the arguments of `generate`.

import { FourlaneError } from "../base/errors.ts";
import { described, quoted, tagOf } from "../base/messages.ts";

/** One turn of a chat. Any other fields go to the chat template too. */
export interface ChatMessage {
  /** Usually "system", "user" or "assistant". */
  readonly role: string;
  readonly content: string;
}

/** Options for generating text. The defaults come from the model's `generation_config.json`. */
export interface GenerateOptions {
  /** The most tokens to generate. Without it, the text may go on until the context is full. */
  maxTokens?: number | undefined;
  /** 0 always takes the likeliest token. Higher values give more varied text. */
  temperature?: number | undefined;
  /** Draws only from this many of the likeliest tokens. 0 stands for all of them. */
  topK?: number | undefined;
  /** Draws only from the likeliest tokens whose probabilities add up to this. */
  topP?: number | undefined;
  /** Above 1, it makes the tokens of the prompt and of the text so far less likely. */
  repetitionPenalty?: number | undefined;
  /** An integer that makes the draws repeatable. */
  seed?: number | undefined;
  /** The text ends before the first of these strings. */
  stop?: string | readonly string[] | undefined;
  /** Tokens that end the text, besides the model's own. Give their ids or their names. */
  stopTokens?: readonly (number | string)[] | undefined;
  /** More variables for the chat template, such as `enable_thinking` or `tools`. */
  templateVariables?: Readonly<Record<string, unknown>> | undefined;
  /** Stops the generation. Your loop then gets an `aborted` error at once. */
  signal?: AbortSignal | undefined;
}

export type Prompt = string | readonly ChatMessage[];

/** Has no key whose value is undefined. */
export type Settings = {
  -readonly [Name in Exclude<keyof GenerateOptions, "signal">]?: GenerateOptions[Name] & {};
};

export interface Request {
  readonly prompt: Prompt;
  readonly settings: Settings;
}

export type Rule = readonly [expected: string, holds: (value: never) => boolean];

export const isCount = (value: number): boolean => Number.isSafeInteger(value) && value >= 0;
export const isText = (value: unknown): boolean => typeof value === "string" && value !== "";

const rules: Readonly<Record<keyof Settings, Rule>> = {
  maxTokens: ["an integer above 0", (n: number) => (isCount(n) && n > 0) || n === Infinity],
  temperature: ["a number of 0 or more", (x: number) => Number.isFinite(x) && x >= 0],
  topK: ["an integer of 0 or more", isCount],
  topP: ["a number from 0 to 1", (x: number) => Number.isFinite(x) && x >= 0 && x <= 1],
  repetitionPenalty: ["a number above 0", (x: number) => Number.isFinite(x) && x > 0],
  seed: ["an integer", Number.isSafeInteger],
  stop: [
    "a string or an array of strings, none of them empty",
    (stop: unknown) => (Array.isArray(stop) ? [...stop] : [stop]).every(isText),
  ],
  stopTokens: [
    "an array of the ids or names of tokens",
    (tokens: unknown) =>
      Array.isArray(tokens) && [...tokens].every((token) => isCount(token) || isText(token)),
  ],
  templateVariables: ["an object", (variables: unknown) => tagOf(variables) === "Object"],
};

/** What is wrong with this value, in words that follow the setting's name. */
export function problemWith(name: keyof Settings, value: unknown): string | undefined {
  const [expected, holds] = rules[name];
  return holds(value as never) ? undefined : `must be ${expected}, but is ${described(value)}`;
}

export function refuse(subject: string, expected: string, given: unknown): never {
  throw new FourlaneError("badInput", `${subject} must be ${expected}, but is ${described(given)}`);
}

/** Grows by each name that has been warned of. */
const quietNames = new Set(["signal"]);

/** Unlike `structuredClone`, this takes the proxies in which frameworks keep their state. */
export function copyAsJson(subject: string, value: object): object {
  try {
    return JSON.parse(JSON.stringify(value));
  } catch (cause) {
    throw new FourlaneError("badInput", `${subject} cannot be written as JSON`, { cause });
  }
}

function checkedSettings(options: unknown): Settings {
  if (tagOf(options) !== "Object") refuse("the options", "an object", options);
  const settings: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(options as object)) {
    if (value === undefined || value === null || quietNames.has(name)) continue;
    if (Object.hasOwn(rules, name)) {
      const problem = problemWith(name as keyof Settings, value);
      if (problem) throw new FourlaneError("badInput", `${name} ${problem}`);
      settings[name] = typeof value === "object" ? copyAsJson(name, value) : value;
    } else {
      quietNames.add(name);
      console.warn(`Fourlane has no option ${quoted(name)} for generating text, and ignores it`);
    }
  }
  return settings;
}

export function checkedPrompt(prompt: unknown): Prompt {
  if (typeof prompt === "string") return prompt;
  if (!Array.isArray(prompt)) refuse("the prompt", "a string or an array of messages", prompt);
  if (prompt.length === 0) throw new FourlaneError("badInput", "the chat has no messages");
  return Array.from(prompt, (message, i): ChatMessage => {
    if (tagOf(message) !== "Object") refuse(`message ${i}`, "{ role, content }", message);
    const { role, content } = message;
    if (typeof role !== "string") refuse(`the role of message ${i}`, "a string", role);
    if (typeof content !== "string") refuse(`the content of message ${i}`, "a string", content);
    return { ...copyAsJson(`message ${i}`, message), role, content };
  });
}

/** Takes a copy, since a program may add to its messages before the generation starts. */
export function checkedRequest(prompt: unknown, options: unknown): Request {
  return { prompt: checkedPrompt(prompt), settings: checkedSettings(options ?? {}) };
}
