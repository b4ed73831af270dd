// A package.json as text, in which an edit leaves every other character as it is.

import { type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import type { Failure } from "../failure.ts";
import { readText, unusable } from "./files.ts";

/** The keys that lead to a value. */
export type Path = readonly string[];

const byteOrderMark = /^\ufeff/;
const endOf = (node: Node): number => node.offset + node.length;

/** Of a key that stands twice, the last counts. */
const childOf = (parent: Node | undefined, key: string): Node | undefined =>
  parent?.type === "object"
    ? parent.children?.findLast(({ children }) => children?.[0]?.value === key)?.children?.[1]
    : undefined;

export class Manifest {
  readonly file: string;
  #text: string;

  constructor(file: string) {
    this.file = file;
    this.#text = readText(file);
    const errors: ParseError[] = [];
    const root = this.#parse(errors);
    if (errors[0]) {
      const line = this.#text.slice(0, errors[0].offset).split(/\r\n?|\n/).length;
      const reason = printParseErrorCode(errors[0].error)
        .replace(/\B[A-Z]/g, " $&")
        .toLowerCase();
      throw this.fault(`it is not JSON at line ${line}: ${reason}`);
    }
    if (root?.type !== "object") throw this.fault("it holds no object");
  }

  fault(problem: string): Failure {
    return unusable(this.file, problem);
  }

  /** The JSON of a value as it is written, or undefined if there is none. */
  textAt(path: Path): string | undefined {
    const node = this.#nodeAt(path);
    return node && this.#text.slice(node.offset, endOf(node));
  }

  valueAt(...path: Path): unknown {
    const text = this.textAt(path);
    return text && JSON.parse(text);
  }

  /** The value must be there. */
  replace(path: Path, json: string): void {
    const node = this.#nodeAt(path) as Node;
    this.#splice(node.offset, endOf(node), json);
  }

  /** Appends to an object, in the layout of its last entry, or else of the file. */
  add(parentPath: Path, key: string, value: unknown): void {
    const parent = this.#nodeAt(parentPath) as Node;
    const last = parent.children?.at(-1);
    const [, newline = "", indent = ""] = /\{\s*?(\r?\n|\r)([ \t]*)"|\{\s*"/.exec(this.#text) ?? [];
    const outer = newline + indent.repeat(parentPath.length);
    const before = last ? this.#spaceBefore(last.offset) : outer + indent;
    const lineStart = /(\r?\n|\r)[ \t]*$/.exec(before)?.[0];
    const json = lineStart
      ? JSON.stringify(value, null, indent).replaceAll("\n", lineStart)
      : JSON.stringify(value);
    const entry = `${before}${JSON.stringify(key)}:${before && " "}${json}`;
    if (last) this.#splice(endOf(last), endOf(last), `,${entry}`);
    else this.#splice(parent.offset + 1, endOf(parent) - 1, entry + outer);
  }

  /** Takes away exactly what `add` has put after another entry. The value must be there. */
  remove(path: Path): void {
    const entry = this.#nodeAt(path)?.parent as Node;
    const parent = entry.parent as Node;
    const entries = parent.children as Node[];
    const [previous, next] = [-1, 1].map((step) => entries[entries.indexOf(entry) + step]);
    if (previous) this.#splice(endOf(previous), endOf(entry), "");
    else if (next) this.#splice(entry.offset, next.offset, "");
    else this.#splice(parent.offset, endOf(parent), "{}");
  }

  get text(): string {
    return this.#text;
  }

  #parse(errors?: ParseError[]): Node | undefined {
    return parseTree(this.#text.replace(byteOrderMark, " "), errors, { disallowComments: true });
  }

  #nodeAt(path: Path): Node | undefined {
    return path.reduce(childOf, this.#parse());
  }

  #spaceBefore(offset: number): string {
    const start = this.#text.slice(0, offset);
    return start.slice(start.trimEnd().length);
  }

  #splice(begin: number, end: number, text: string): void {
    this.#text = this.#text.slice(0, begin) + text + this.#text.slice(end);
  }
}
