// What the command and the playground show of a language model's work.
import { escaped } from "../base/messages.ts";

/** Keeps line feeds and tabs, and drops carriage returns. Other control characters are escaped. */
export function printable(text: string): string {
  return text.replaceAll("\r", "").replace(/[^\n\t]+/g, escaped);
}

export const tokensText = (count: number): string => `${count} token${count === 1 ? "" : "s"}`;

interface Stats {
  tokens: number;
  decodeMs: number;
  finishReason: string | undefined;
}

const endings: Partial<Record<string, string>> = {
  length: ", cut off at the limit",
  aborted: ", stopped",
};

/** Such as "24 tokens, 51.3 tokens a second". */
export function replyText({ tokens, decodeMs, finishReason }: Stats): string {
  // The first token comes with the prompt, so `decodeMs` leaves it out.
  const rate =
    decodeMs > 0 ? `, ${((1000 * (tokens - 1)) / decodeMs).toFixed(1)} tokens a second` : "";
  return tokensText(tokens) + rate + (endings[finishReason ?? ""] ?? "");
}
