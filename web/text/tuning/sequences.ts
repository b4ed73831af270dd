// Turns examples into tokens. An answer is learned as the very tokens that `generate` would have to
// write, after the very prompt that it would build.

import { FourlaneError } from "../../base/errors.ts";
import type { Configs } from "../configs.ts";
import type { ChatMessage } from "../request.ts";
import type { Vocabulary } from "../vocabulary.ts";
import { type Example, forExample } from "./options.ts";

/** The label of a token that is no part of an answer. */
export const ignoreIndex = -100;

export interface Sequence {
  readonly tokens: readonly number[];
  /** For each token, the next one if that belongs to an answer. */
  readonly labels: readonly number[];
}

interface Turn {
  readonly prompt: number[];
  readonly answer: number[];
}

const startsWith = (tokens: readonly number[], start: readonly number[]): boolean =>
  start.every((token, i) => tokens[i] === token);

function refuse(problem: string): never {
  throw new FourlaneError("badInput", problem);
}

/** Stands for an answer, to show what a template writes around one. */
const mark = "\u{10fffd}";

const withoutSpace = (text: string): string => text.replace(/\s/g, "");

/**
 * The start of the chat `whole` that stands for the prompt `before`, unless that opens its answer
 * otherwise. They may differ ahead of the `question`, since Mistral moves its system prompt there.
 */
function promptIn(
  whole: string,
  before: string,
  opened: string,
  question: string,
): string | undefined {
  const ending = before.slice(before.lastIndexOf(question.trim()));
  return [before, opened, opened.trimEnd()].find(
    (start) => whole.startsWith(start) && start.endsWith(ending),
  );
}

/** A prompt may have begun the answer, as with "<think>". */
function withoutOpening(content: string, before: string, opened: string): string {
  const opening = before.startsWith(opened) ? before.slice(opened.length) : "";
  return content.startsWith(opening) ? content.slice(opening.length) : content;
}

class TurnReader {
  readonly #vocabulary: Vocabulary;
  readonly #variables: object | undefined;
  /** The tokenizer's own comes first. */
  readonly #endTokens: number[];

  constructor(vocabulary: Vocabulary, endTokens: readonly number[], variables: object | undefined) {
    this.#vocabulary = vocabulary;
    this.#variables = variables;
    this.#endTokens = [...vocabulary.special("eos_token"), ...endTokens];
  }

  /**
   * The tokens of `text` where it follows `before`. If the two merge, `generate` has fixed the
   * tokens of `before` all the same. Another text then goes in front, since a tokenizer may put a
   * space at the very start.
   */
  #tokensAfter(before: string, text: string): number[] {
    for (const front of [before, "\n", "0"]) {
      const start = this.#vocabulary.tokenize(front);
      const all = this.#vocabulary.tokenize(front + text);
      if (startsWith(all, start)) return all.slice(start.length);
    }
    return this.#vocabulary.tokenize(text);
  }

  #indexOfEnd(tokens: readonly number[]): number {
    return tokens.findIndex((token) => this.#endTokens.includes(token));
  }

  #checkAnswer(subject: string, text: string): void {
    if (this.#indexOfEnd(this.#vocabulary.tokenize(text)) >= 0)
      refuse(`${subject} holds an end token, where generate would stop. Leave that out`);
  }

  #ended(tokens: number[], end = this.#endTokens[0]): number[] {
    return end === undefined ? tokens : [...tokens, end];
  }

  ofText(prompt: string, completion: string): Turn {
    if (completion === "") refuse("the completion is empty");
    this.#checkAnswer("the completion", completion);
    const answer = this.#ended(this.#tokensAfter(prompt, completion));
    return { prompt: this.#vocabulary.encode(prompt), answer };
  }

  /** A template may rewrite the earlier turns, so each answer is rendered as the last one. */
  ofAnswer(messages: readonly ChatMessage[], index: number): Turn {
    const vocabulary = this.#vocabulary;
    const message = messages[index] as ChatMessage;
    const { content } = message;
    const subject = `the answer in message ${index}`;
    if (content.trim() === "" && !("tool_calls" in message)) refuse(`${subject} is empty`);
    this.#checkAnswer(subject, content);
    const earlier = messages.slice(0, index);
    const prompt = vocabulary.encode(earlier, this.#variables);
    const before = vocabulary.render(earlier, this.#variables);
    const closed = { ...this.#variables, add_generation_prompt: false };
    const endingIn = (last: ChatMessage): string => vocabulary.render([...earlier, last], closed);
    // What stands before and after an answer that has been given.
    const [opened, closing] = endingIn({ role: message.role, content: mark }).split(mark);
    if (opened === undefined || closing === undefined)
      refuse(`the chat template leaves out ${subject}`);

    const whole = endingIn(message);
    const start = promptIn(whole, before, opened, (earlier.at(-1) as ChatMessage).content);
    // DeepSeek's template drops the reasoning even of the last answer.
    const isIntact = start !== undefined && withoutSpace(whole).includes(withoutSpace(content));
    const rest = isIntact ? whole.slice(start.length) : undefined;
    const tokens = this.#tokensAfter(before, rest ?? "");
    const end = this.#indexOfEnd(tokens);
    if (end >= 0) return { prompt, answer: tokens.slice(0, end + 1) };

    // The template ends a turn without an end token, or does not show how a new answer is written.
    let text = rest ?? withoutOpening(content, before, opened);
    if (rest?.endsWith(closing)) text = rest.slice(0, rest.length - closing.length);
    const closer = vocabulary.tokenize(closing);
    const answer = this.#ended(this.#tokensAfter(before, text), closer[this.#indexOfEnd(closer)]);
    return { prompt, answer };
  }
}

function turnsOf(example: Example, reader: TurnReader, hasTemplate: boolean): Turn[] {
  if ("prompt" in example) {
    const { prompt, completion } = example;
    if (!hasTemplate) return [reader.ofText(prompt, completion)];
    if (completion.trim() === "") refuse("the completion is empty");
    const chat = [
      { role: "user", content: prompt },
      { role: "assistant", content: completion },
    ];
    return [reader.ofAnswer(chat, 1)];
  }
  if (!hasTemplate) refuse("the model has no chat template, so it must be { prompt, completion }");
  // An assistant's greeting that opens the chat answers nothing.
  const turns = example.flatMap(({ role }, i) =>
    role === "assistant" && i > 0 ? [reader.ofAnswer(example, i)] : [],
  );
  if (turns.length === 0)
    refuse('it has no answer, which is a message with the role "assistant" after another');
  return turns;
}

/** Turns share a sequence for as long as each prompt goes on from all the tokens before it. */
function joined(turns: readonly Turn[], contextLength: number): Sequence[] {
  const sequences: Sequence[] = [];
  let [tokens, labels]: [number[], number[]] = [[], []];
  for (const { prompt, answer } of turns) {
    const length = prompt.length + answer.length;
    if (length > contextLength) {
      const message = `it has ${length} tokens, but the model's context holds ${contextLength}`;
      throw new FourlaneError("limit", message);
    }
    if (startsWith(prompt, tokens)) sequences.pop();
    else labels = [];
    labels = [...prompt.map((_, i) => labels[i] ?? ignoreIndex), ...answer];
    tokens = [...prompt, ...answer];
    sequences.push({ tokens: tokens.slice(0, -1), labels: labels.slice(1) });
  }
  return sequences;
}

/** Those of each example. */
export function sequencesOf(
  examples: readonly Example[],
  vocabulary: Vocabulary,
  { endTokens, chatTemplate, contextLength }: Configs,
  templateVariables: object | undefined,
): Sequence[][] {
  const reader = new TurnReader(vocabulary, endTokens, templateVariables);
  return examples.map((example, i) =>
    forExample(i, () =>
      joined(turnsOf(example, reader, chatTemplate !== undefined), contextLength),
    ),
  );
}
