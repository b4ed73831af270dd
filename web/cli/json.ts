// A model's values as JSON, which has neither NaN nor 64-bit integers.

import { randomUUID } from "node:crypto";
import { escaped, tagOf } from "../base/messages.ts";
import type { ElementType, TensorInfo } from "../base/tensor.ts";
import type { ModelValue } from "../base/values.ts";
import { isTensor, valuesOf } from "../tools/values.ts";

/** PowerShell and Notepad write UTF-16, with a mark. The decoder drops any mark. */
export function decodeText(file: Buffer, options?: { fatal: boolean }): string {
  const mark = file.toString("hex", 0, 2);
  return new TextDecoder({ fffe: "utf-16le", feff: "utf-16be" }[mark] ?? "utf-8", options).decode(
    file,
  );
}

/** A string, or a number as Python writes it. */
const token =
  /"(?:[^"\\]|\\.)*"|NaN|-?Infinity|(?<![\d.eE+-])-?(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?(?![\d.eE])/g;

/** A number that is not whole, though the nearest double is, such as 4503599627370497.5. */
class HiddenFraction extends Number {
  readonly text: string;

  constructor(text: string) {
    super(text);
    this.text = text;
  }
}

/** Starts a string that takes a number through JSON.parse. No string of the user's does. */
const numberMark = randomUUID();

/** Turns a token that JSON.parse would refuse, or round to a wrong integer, into a string. */
function protectedToken(text: string, whole?: string, fraction = "", exponent = "0"): string {
  const marked = (number: string): string => `"${numberMark}${number}"`;
  if (whole === undefined) return text.startsWith('"') ? text : marked(text);
  const nearest = Number(text);
  // No integer type takes these, so their rounding deceives nobody.
  if (!Number.isInteger(nearest) || Math.abs(nearest) > 2 ** 64) return text;
  const digits = (whole + fraction).replace(/(?<!0)0+$/, "");
  if (digits === "") return text;
  const zeros = whole.length + Number(exponent) - digits.length;
  if (zeros < 0) return marked(text);
  if (Number.isSafeInteger(nearest)) return text;
  return marked(`${nearest < 0 ? "-" : ""}${digits}${"0".repeat(zeros)}`);
}

/** The numbers that JSON lacks, which a file may also have as strings. */
function specialNumber(text: string): number | bigint | undefined {
  if (/^-?\d{16,}$/.test(text)) return BigInt(text);
  return /^(NaN|-?Infinity)$/.test(text) ? Number(text) : undefined;
}

function revived(_: string, value: unknown): unknown {
  if (typeof value !== "string" || !value.startsWith(numberMark)) return value;
  const text = value.slice(numberMark.length);
  return specialNumber(text) ?? new HiddenFraction(text);
}

/** The value of an input must then pass through `forType`. */
export function parseJson(text: string): unknown {
  if (text.trim() === "") throw new SyntaxError("it is empty");
  return JSON.parse(text.replace(token, protectedToken), revived);
}

/**
 * Settles what depends on the input's type. Only for an input of numbers is "NaN" a number. A
 * hidden fraction is rounded for an input of floats. For one of integers it becomes its text, which
 * the model refuses, and quotes.
 */
export function forType(value: unknown, type: ElementType | undefined): unknown {
  const keepsFraction = type === "string" || type?.includes("float");
  const settled = (each: unknown): unknown => {
    if (each instanceof HiddenFraction) return keepsFraction ? Number(each) : each.text;
    if (typeof each === "string") return type === "string" ? each : (specialNumber(each) ?? each);
    if (Array.isArray(each)) return each.map(settled);
    if (tagOf(each) !== "Object") return each;
    const entries = Object.entries(each as object).map(([key, field]) => [
      key,
      key === "data" ? forType(field, type) : settled(field),
    ]);
    return Object.fromEntries(entries);
  };
  // Only in a list is a text taken for an element.
  return settled(value instanceof HiddenFraction && !keepsFraction ? [value] : value);
}

/** JSON.stringify leaves some characters that can steer a terminal. */
export const toJson = (value: unknown): string => escaped(JSON.stringify(value));

/** The fewest digits that give the same float32. */
export function numberText(value: number | bigint, type: string): string {
  if (Object.is(value, -0)) return "-0.0";
  if (typeof value === "bigint" || type === "float64" || !type.includes("float")) return `${value}`;
  for (let digits = 1; digits <= 9; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return `${short}`;
  }
  return `${value}`;
}

/** Integers keep all their digits, and what is not finite becomes a string. */
function elementJson(element: number | bigint | string, type: string): string {
  if (typeof element === "string") return toJson(element);
  return Number.isFinite(Number(element)) ? numberText(element, type) : `"${element}"`;
}

/** A map becomes an object. `type` is that of the elements, or of a map's values. */
export function valueToJson(value: ModelValue, type: string): string {
  if (value === null) return "null";
  if (Array.isArray(value)) return `[${value.map((each) => valueToJson(each, type))}]`;
  if (isTensor(value)) {
    const data = [...valuesOf(value)].map((element) => elementJson(element, type));
    return `{"type":"${type}","shape":[${value.shape}],"data":[${data}]}`;
  }
  return `{${[...value].map(([key, each]) => `${toJson(`${key}`)}:${elementJson(each, type)}`)}}`;
}

/** One of a run's results. */
export interface Output {
  port: TensorInfo<ElementType>;
  value: ModelValue;
}

export function outputsToJson(outputs: readonly Output[]): string {
  const entries = outputs.map(
    ({ port, value }) => `${toJson(port.name)}:${valueToJson(value, port.type)}`,
  );
  return `{${entries}}`;
}
