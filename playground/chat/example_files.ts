// Reads examples from JSON Lines or JSON, in the three forms that `fineTune` takes.
import type { ChatMessage } from "fourlane/text";
import { getNodeValue, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";

export type Example = ChatMessage[];

const forms =
  'Write it as {"prompt": "…", "completion": "…"}, or as {"messages": […]} where each message has a "role" and a "content"';

export const exampleOf = (question: string, answer: string): Example => [
  { role: "user", content: question },
  { role: "assistant", content: answer },
];

function isMessage(value: unknown): value is ChatMessage {
  const { role, content } = Object(value);
  return typeof role === "string" && typeof content === "string";
}

export const isExample = (value: unknown): value is Example =>
  Array.isArray(value) && value.every(isMessage);

function exampleIn(value: unknown, line: number): Example {
  const { prompt, completion, messages = value } = Object(value);
  if (typeof prompt === "string" && typeof completion === "string")
    return exampleOf(prompt, completion);
  if (prompt !== undefined || completion !== undefined) {
    const name = typeof prompt === "string" ? "completion" : "prompt";
    throw new Error(`the example on line ${line} needs a string as its "${name}"`);
  }
  if (!isExample(messages)) throw new Error(`line ${line} is not an example. ${forms}`);
  if (!messages.some(({ role }) => role === "assistant"))
    throw new Error(`the example on line ${line} has no message with the role "assistant"`);
  return messages;
}

function parsed(text: string) {
  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  return { root, fault: errors[0] };
}

/** `text` holds one example, a list of them, or nothing. */
function examplesInJson(text: string, firstLine: number): Example[] {
  let [line, counted] = [firstLine, 0];
  /** The offsets must rise. */
  function lineAt(offset: number): number {
    for (; counted < offset; counted++) if (text[counted] === "\n") line++;
    return line;
  }
  const { root, fault } = parsed(text);
  if (fault) {
    const reason = printParseErrorCode(fault.error).replace(/\B[A-Z]/g, " $&");
    const found = text.slice(fault.offset, fault.offset + Math.min(fault.length, 30));
    const detail = reason.toLowerCase() + (found ? ` at ${found}` : "");
    throw new Error(`line ${lineAt(fault.offset)} is not valid JSON: ${detail}`);
  }
  if (!root) return [];
  const items = root.type === "array" ? (root.children ?? []) : [root];
  const isOneChat = items.slice(0, 1).some((item) => isMessage(getNodeValue(item)));
  return (isOneChat ? [root] : items).map((node) =>
    exampleIn(getNodeValue(node), lineAt(node.offset)),
  );
}

function decoded(bytes: ArrayBuffer): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error("it is not text in UTF-8. Save it in that encoding");
  }
}

/** Throws for the first line that is wrong. */
export async function examplesIn(file: File): Promise<Example[]> {
  const lines = decoded(await file.arrayBuffer()).split(/\r\n?|\n/);
  const whole = lines.join("\n");
  // People give JSON Lines the ending .json too.
  const isByLine =
    parsed(whole).fault &&
    (/\.(jsonl|ndjson)$/i.test(file.name) ||
      !parsed(lines.find((line) => parsed(line).root) ?? whole).fault);
  const examples = isByLine
    ? lines.flatMap((line, index) => examplesInJson(line, index + 1))
    : examplesInJson(whole, 1);
  if (examples.length === 0) throw new Error("it has no examples");
  return examples;
}
