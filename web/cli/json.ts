// Tensors as JSON, which has neither NaN nor 64-bit integers.

import { escaped } from "../base/messages.ts";
import type { Tensor as PlainTensor } from "../base/tensor.ts";
import { valuesOf } from "../tools/values.ts";

/** PowerShell and Notepad write UTF-16, with a mark. The decoder drops any mark. */
export function decodeText(file: Buffer): string {
  const mark = file.toString("hex", 0, 2);
  return new TextDecoder({ fffe: "utf-16le", feff: "utf-16be" }[mark] ?? "utf-8").decode(file);
}

/** A string, which is left alone, or a number as Python writes it, which JSON.parse would not keep. */
const token = /"(?:[^"\\]|\\.)*"|(NaN|-?Infinity|(?<![\d.eE+-])-?\d{16,}(?![\d.eE]))/g;

function revived(_: string, value: unknown): unknown {
  if (typeof value !== "string") return value;
  if (/^-?\d{16,}$/.test(value)) return BigInt(value);
  return /^(NaN|-?Infinity)$/.test(value) ? Number(value) : value;
}

export function parseJson(text: string): unknown {
  if (text.trim() === "") throw new SyntaxError("it is empty");
  return JSON.parse(
    text.replace(token, (all, number) => (number === undefined ? all : `"${number}"`)),
    revived,
  );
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
