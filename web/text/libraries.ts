// The way to the script that holds Hugging Face's tokenizer and template engine.

import type { Template } from "@huggingface/jinja";
import type { Tokenizer } from "@huggingface/tokenizers";
import { FourlaneError } from "../base/errors.ts";
import { reasonOf } from "../base/messages.ts";
import { importScript } from "../io/code.ts";

/** What web/text_core.ts exports. */
export interface Libraries {
  Template: typeof Template;
  Tokenizer: typeof Tokenizer;
}

/** By its URL, or a bundler would put one copy in the page and another in the worker. */
export function importLibraries(): Promise<Libraries> {
  return importOwnScript(() => new URL("./text_core.js", import.meta.url), "text_core.js");
}

/** A bundler may have changed the `name` in the URL. A bundle that is no module has no URL at all. */
export async function importOwnScript<Script>(url: () => URL, name: string): Promise<Script> {
  try {
    return await importScript(url());
  } catch (cause) {
    const message = `could not import ${name}, which must lie beside Fourlane's other files: ${reasonOf(cause)}`;
    throw new FourlaneError("initFailed", message, { cause });
  }
}
