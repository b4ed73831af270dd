// Tensors as JSON, which has neither NaN nor 64-bit integers.

import { escaped, tagOf } from "../base/messages.ts";
import type { DataType, Tensor as PlainTensor } from "../base/tensor.ts";
import { valuesOf } from "../tools/values.ts";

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

/** Starts the string that takes such a number through JSON.parse. */
const fractionMark = "fraction ";

/** Turns a token that JSON.parse would refuse, or round to a wrong integer, into a string. */
function protectedToken(text: string, whole?: string, fraction = "", exponent = "0"): string {
  if (whole === undefined) return text.startsWith('"') ? text : `"${text}"`;
  const nearest = Number(text);
  // No integer type takes these, so their rounding deceives nobody.
  if (!Number.isInteger(nearest) || Math.abs(nearest) > 2 ** 64) return text;
  const digits = (whole + fraction).replace(/(?<!0)0+$/, "");
  if (digits === "") return text;
  const zeros = whole.length + Number(exponent) - digits.length;
  if (zeros < 0) return `"${fractionMark}${text}"`;
  if (Number.isSafeInteger(nearest)) return text;
  return `"${nearest < 0 ? "-" : ""}${digits}${"0".repeat(zeros)}"`;
}

function revived(_: string, value: unknown): unknown {
  if (typeof value !== "string") return value;
  const rest = value.slice(fractionMark.length);
  if (value.startsWith(fractionMark) && Number.isInteger(Number(rest)))
    return new HiddenFraction(rest);
  if (/^-?\d{16,}$/.test(value)) return BigInt(value);
  return /^(NaN|-?Infinity)$/.test(value) ? Number(value) : value;
}

/** The value of an input must then pass through `withFractions`. */
export function parseJson(text: string): unknown {
  if (text.trim() === "") throw new SyntaxError("it is empty");
  return JSON.parse(text.replace(token, protectedToken), revived);
}

/**
 * Rounds each hidden fraction for an input of floats. For any other it becomes its text, which the
 * model refuses, and quotes.
 */
export function withFractions(value: unknown, type: DataType | undefined): unknown {
  const isFloat = type?.includes("float");
  const element = (each: unknown): unknown => {
    if (each instanceof HiddenFraction) return isFloat ? Number(each) : each.text;
    return Array.isArray(each) ? each.map(element) : each;
  };
  // Only in a list is a text taken for an element.
  if (value instanceof HiddenFraction) return element(isFloat ? value : [value]);
  if (Array.isArray(value)) return element(value);
  if (tagOf(value) !== "Object") return value;
  const tensor = value as { data?: unknown };
  return "data" in tensor ? { ...tensor, data: withFractions(tensor.data, type) } : value;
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
export function tensorsToJson(tensors: Record<string, PlainTensor>): string {
  const entries = Object.entries(tensors).map(([name, tensor]) => {
    const { type, shape } = tensor;
    const data = Array.from<number | bigint, string>(valuesOf(tensor), (value) =>
      Number.isFinite(Number(value)) ? numberText(value, type) : `"${value}"`,
    );
    return `${toJson(name)}:{"type":"${type}","shape":[${shape}],"data":[${data}]}`;
  });
  return `{${entries}}`;
}
