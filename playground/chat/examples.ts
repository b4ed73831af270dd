// The list of examples to teach with. The newest come first.
import type { ChatMessage } from "fourlane/text";
import { heldOut, lessons } from "../../examples/lib/home_commands.mjs";
import { escaped, quoted } from "../../web/base/messages.ts";
import { button, byId, download, element, onPick, say, sentenceOf } from "../page.ts";
import { keep, onKeptElsewhere, recall } from "../storage.ts";
import { type Example, exampleOf, examplesIn, isExample } from "./example_files.ts";

/** Thousands of fields at once would stall the page. */
const rowsAtOnce = 100;
const roleNames = new Map([
  ["system", "System"],
  ["user", "Question"],
  ["assistant", "Answer"],
]);

const list = byId("example-list");
const openers = [...byId("openers").querySelectorAll("button")];
const usualOpeners = openers.map(({ textContent }) => textContent);
const samples = lessons.map(({ prompt, completion }) => exampleOf(prompt, completion));

const areExamples = (value: unknown): value is Example[] =>
  Array.isArray(value) && value.every(isExample);
const isBlank = ({ content }: ChatMessage): boolean => content.trim() === "";
const keyOf = (messages: Example): string =>
  JSON.stringify(messages.map(({ role, content }) => [role, content]));

export const examplesText = (count: number): string => `${count} example${count === 1 ? "" : "s"}`;

let examples: Example[] = [];
let rowCount = rowsAtOnce;

function fieldFor(example: Example, message: ChatMessage, turn: number, row: number): HTMLElement {
  const name = escaped(roleNames.get(message.role) ?? message.role);
  const field = Object.assign(element("textarea"), {
    value: message.content,
    placeholder: name,
    ariaLabel: `${name} of example ${row + 1}`,
    className: message.role === "assistant" ? "answer" : "",
    rows: 1,
    dir: "auto",
  });
  field.oninput = () => {
    example[turn] = { ...message, content: field.value };
    keep("examples", examples);
  };
  return field;
}

function rowFor(example: Example, row: number): HTMLElement {
  const fields = example.map((message, turn) => fieldFor(example, message, turn, row));
  const remover = button("✕", () => remove(row, 1));
  remover.ariaLabel = remover.title = `Remove example ${row + 1}`;
  return element("li", element("div", ...fields), remover);
}

function show(): void {
  list.replaceChildren(...examples.slice(0, rowCount).map(rowFor));
  say("examples-title", examples.length > 0 ? examplesText(examples.length) : "Examples");
  byId("more-examples").hidden = examples.length <= rowCount;
  byId("example-tools").hidden = examples.length === 0;
  byId("undo").hidden = true;
  say("examples-status", "");
  // Requests that are not among the samples show whether the model has learned their rule.
  const hasSamples = examples.some(([first]) => first?.content === lessons[0]?.prompt);
  for (const [i, opener] of openers.entries())
    opener.textContent = (hasSamples ? heldOut[i]?.prompt : usualOpeners[i]) ?? "";
}

function change(to: Example[], remark = ""): void {
  examples = to;
  keep("examples", examples);
  show();
  say("examples-status", remark);
  say("chat-error", "");
}

function focusOn(row: number, turn = 0): void {
  if (row >= rowCount) {
    rowCount = row + 1;
    show();
  }
  list.children[row]?.querySelectorAll("textarea")[turn]?.focus();
}

function remove(row: number, count: number): void {
  const removed = examples.slice(row, row + count);
  change(examples.toSpliced(row, count), `Removed ${examplesText(count)}.`);
  byId("undo").hidden = false;
  byId("undo").onclick = () => {
    change([...examples.slice(0, row), ...removed, ...examples.slice(row)]);
    focusOn(row);
  };
  const next = list.children[row] ?? list.lastElementChild;
  (next?.querySelector("button") ?? byId("undo")).focus();
}

function add(more: Example[]): void {
  const known = new Set(examples.map(keyOf));
  const fresh = more.filter((example) => !known.has(keyOf(example)));
  const repeats = more.length - fresh.length;
  const rest = repeats > 0 ? `The list had ${repeats} already.` : "Now press Teach.";
  change([...fresh, ...examples], `Added ${examplesText(fresh.length)}. ${rest}`);
}

/** Replaces any other answer to that question, since the model cannot learn both. */
export function addCorrection(question: string, answer: string): void {
  const example = exampleOf(question, answer);
  const asked = keyOf(example.slice(0, -1));
  change([example, ...examples.filter((other) => keyOf(other.slice(0, -1)) !== asked)]);
}

/** Adds all of the file's examples, or none. */
export async function openExamples(file: File): Promise<void> {
  try {
    add(await examplesIn(file));
  } catch (error) {
    say("examples-status", "");
    say("chat-error", `${quoted(file.name)} was not opened. ${escaped(sentenceOf(error))}`);
  }
}

/** A copy, in the list's order. Drops the empty rows, and throws for one that is half filled. */
export function finishedExamples(): Example[] {
  change(examples.filter((example) => !example.every(isBlank)));
  if (examples.length === 0) {
    byId("add-example").focus();
    throw new Error("there is nothing to teach yet. Add an example, or try the sample set");
  }
  for (const [row, example] of examples.entries()) {
    const turn = example.findIndex((message) => message.role !== "system" && isBlank(message));
    if (turn < 0) continue;
    focusOn(row, turn);
    const part = example[turn]?.role === "assistant" ? "answer" : "question";
    throw new Error(`example ${row + 1} has no ${part}. Write one, or remove the example`);
  }
  return structuredClone(examples);
}

function restore(): void {
  examples = recall("examples", areExamples) ?? [];
  show();
}

restore();
onKeptElsewhere("examples", restore);

byId("add-example").onclick = () => {
  change([exampleOf("", ""), ...examples]);
  focusOn(0);
};
byId("add-samples").onclick = () => {
  add(structuredClone(samples));
  byId("teach").focus();
};
onPick("open-examples", "examples-file", ([file]) => openExamples(file));
byId("more-examples").onclick = () => {
  const firstNew = rowCount;
  rowCount += rowsAtOnce;
  show();
  focusOn(firstNew);
};
byId("remove-examples").onclick = () => remove(0, examples.length);
byId("save-examples").onclick = () => {
  const lines = examples.map((messages) => `${JSON.stringify({ messages })}\n`);
  download(new Blob(lines), "examples.jsonl");
};
