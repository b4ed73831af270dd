// Turns tokens into pieces of text that never have to be taken back.

import type { Vocabulary } from "./vocabulary.ts";

/** What an unfinished character decodes as. */
const replacement = "\ufffd";

/** An unfinished character has three bytes at most, and so lies within this many tokens. */
const tokensKept = 3;

export class TextStream {
  readonly #vocabulary: Vocabulary;
  readonly #stops: readonly string[];
  /** The latest tokens. A token's text depends on them: a first word loses its space. */
  #recent: number[];
  /** Whether their text ends in what may be an unfinished character. */
  #isOpen = false;
  /** Text that may be the start of a stop string. */
  #held = "";
  hasMetStop = false;

  /** `before` is the text that this one continues. */
  constructor(vocabulary: Vocabulary, before: readonly number[], stops: readonly string[]) {
    this.#vocabulary = vocabulary;
    this.#stops = stops;
    this.#recent = before.filter((id) => vocabulary.hasText(id)).slice(-tokensKept);
  }

  /** Returns the text that is certain now. */
  add(token: number): string {
    const vocabulary = this.#vocabulary;
    if (!vocabulary.hasText(token)) return "";
    const start = vocabulary.decode(this.#recent).length - Number(this.#isOpen);
    const tokens = [...this.#recent, token];
    const text = vocabulary.decode(tokens).slice(start);
    this.#recent = tokens.slice(-tokensKept);
    this.#isOpen = text.endsWith(replacement);
    return this.#untilStop(this.#isOpen ? text.slice(0, -1) : text);
  }

  /** Returns what was held back. A text that is cut short leaves out its unfinished character. */
  end(isCutShort: boolean): string {
    if (this.hasMetStop) return "";
    return this.#isOpen && !isCutShort ? this.#held + replacement : this.#held;
  }

  #untilStop(added: string): string {
    const text = this.#held + added;
    const stops = this.#stops;
    let end = Math.min(...stops.map((stop) => text.indexOf(stop)).filter((at) => at >= 0));
    this.hasMetStop = end < Infinity;
    if (!this.hasMetStop) {
      end = 0;
      while (end < text.length && !stops.some((stop) => stop.startsWith(text.slice(end)))) end++;
    }
    this.#held = text.slice(end);
    return text.slice(0, end);
  }
}
