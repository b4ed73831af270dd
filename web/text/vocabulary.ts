// Between text and tokens, by Hugging Face's tokenizer and template engine.

import type { Template } from "@huggingface/jinja";
import type { Tokenizer } from "@huggingface/tokenizers";
import { type ErrorCode, FourlaneError } from "../base/errors.ts";
import { described, reasonOf } from "../base/messages.ts";
import type { Configs } from "./configs.ts";
import type { Libraries } from "./libraries.ts";
import type { ChatMessage, Prompt } from "./request.ts";

/** Makes a FourlaneError of what a library throws. */
function attempt<Result>(code: ErrorCode, problem: string, work: () => Result): Result {
  try {
    return work();
  } catch (cause) {
    throw new FourlaneError(code, `${problem}: ${reasonOf(cause)}`, { cause });
  }
}

export class Vocabulary {
  readonly #libraries: Libraries;
  readonly #tokenizer: Tokenizer;
  readonly #specialTokens: Configs["specialTokens"];
  readonly #specialIds = new Set<number>();
  readonly #templateText: string | undefined;
  #template: Template | undefined;

  constructor(
    { tokenizer, tokenizerConfig, specialTokens, chatTemplate }: Configs,
    libraries: Libraries,
  ) {
    this.#libraries = libraries;
    this.#tokenizer = attempt(
      "badModel",
      "tokenizer.json cannot be used",
      () => new libraries.Tokenizer(tokenizer, tokenizerConfig),
    );
    for (const [id, { special }] of this.#tokenizer.get_added_tokens_decoder()) {
      if (special) this.#specialIds.add(id);
    }
    this.#specialTokens = specialTokens;
    // Python's Jinja reads every kind of line end as a line feed.
    this.#templateText = chatTemplate?.replace(/\r\n?/g, "\n");
  }

  /** The id of such a token as "eos_token", in a list that is empty if the model has none. */
  special(name: string): number[] {
    const token = this.#specialTokens[name];
    const id = token === undefined ? undefined : this.#tokenizer.token_to_id(token);
    return id === undefined ? [] : [id];
  }

  /** Of a token that the caller has given, by its id or by its name. */
  idOf(token: number | string): number {
    const id = typeof token === "string" ? this.#tokenizer.token_to_id(token) : token;
    if (id !== undefined && this.#tokenizer.id_to_token(id) !== undefined) return id;
    throw new FourlaneError("badInput", `the model has no token ${described(token)}`);
  }

  render(messages: readonly ChatMessage[], variables: object | undefined): string {
    const text = this.#templateText;
    if (text === undefined) {
      const message = "the model has no chat template, so the prompt must be a string";
      throw new FourlaneError("badInput", message);
    }
    // Only now, so that a model whose template cannot be read still continues a string.
    this.#template ??= attempt(
      "badModel",
      "the chat template cannot be read",
      () => new this.#libraries.Template(text),
    );
    const template = this.#template;
    return attempt("badInput", "the chat template refuses the messages", () =>
      template.render({
        ...this.#specialTokens,
        add_generation_prompt: true,
        ...variables,
        messages,
      }),
    );
  }

  tokenize(text: string, addsSpecialTokens = false): number[] {
    const { ids } = attempt<{ ids: number[] }>("badInput", "the text cannot be tokenized", () =>
      this.#tokenizer.encode(text, { add_special_tokens: addsSpecialTokens }),
    );
    if (ids.every(Number.isInteger)) return ids;
    throw new FourlaneError("badInput", "the text has a character that the tokenizer lacks");
  }

  /** Never empty. */
  encode(prompt: Prompt, templateVariables?: object): number[] {
    const isPlain = typeof prompt === "string";
    // A template writes the special tokens itself.
    const ids = this.tokenize(isPlain ? prompt : this.render(prompt, templateVariables), isPlain);
    const tokens = ids.length > 0 ? ids : this.special("bos_token");
    if (tokens.length === 0) throw new FourlaneError("badInput", "the prompt is empty");
    return tokens;
  }

  /** False for a special token, and for the ids that pad a model's vocabulary. */
  hasText(id: number): boolean {
    return !this.#specialIds.has(id) && this.#tokenizer.id_to_token(id) !== undefined;
  }

  decode(ids: number[]): string {
    // Cleaning up would take back a space that has been shown already.
    const options = { clean_up_tokenization_spaces: false };
    return ids.length > 0 ? this.#tokenizer.decode(ids, options) : "";
  }
}
