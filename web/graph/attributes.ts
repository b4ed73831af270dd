import { isTypedArray } from "../base/arrays.ts";
import { FourlaneError } from "../base/errors.ts";
import { described, quoted } from "../base/messages.ts";
import type { TensorLike } from "../base/tensor.ts";
import type { WasmAttribute } from "../wasm/exports.ts";

/**
 * The value of an ONNX attribute. A boolean is passed as 0 or 1, and `{ type, shape, data }` as a
 * tensor.
 */
export type AttributeValue =
  | number
  | bigint
  | boolean
  | string
  | readonly (number | bigint)[]
  | readonly string[]
  | Extract<TensorLike, { data: unknown }>
  | undefined;

function isInteger(value: unknown): value is number | bigint | boolean {
  if (typeof value === "number") return Number.isInteger(value) && Math.abs(value) < 2 ** 63;
  return (
    typeof value === "boolean" || (typeof value === "bigint" && BigInt.asIntN(64, value) === value)
  );
}

/** @internal Whole numbers go as integers, which the engine takes where it wants floats too. */
export function toAttribute(name: string, value: unknown): WasmAttribute {
  const isList = Array.isArray(value) || isTypedArray(value);
  const values: unknown[] = isList ? Array.from(value as ArrayLike<unknown>) : [value];
  if (values.every(isInteger))
    return { name, kind: isList ? "I" : "i", values: values.map(BigInt) };
  if (values.every((each) => typeof each === "number"))
    return { name, kind: isList ? "F" : "f", values };
  if (values.every((each) => typeof each === "string"))
    return { name, kind: isList ? "S" : "s", values };
  if (!isList && Object(value).data !== undefined) return { name, kind: "t", values: [] };
  throw new FourlaneError(
    "badAttribute",
    `attribute ${quoted(name)} must be a 64-bit number, a string, a list of either, or a tensor, but is ${described(value)}`,
  );
}
