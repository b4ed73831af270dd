// Checks on the options of a method, so that a slip of the pen is an error and not a default.
import { type ErrorCode, FourlaneError } from "../base/errors.ts";
import { described, quoted, quotedList, tagOf } from "../base/messages.ts";

/** What the options of each of WebNN's methods may have. */
export interface OperatorOptions {
  /** A name for the node, which errors and profiles then use. */
  label?: string | undefined;
}

/** A number is ignored. It is the index that `map` or `reduce` passes to a method. */
export type OptionsOrIndex = OperatorOptions | number;

function refuse(name: string, expected: string, value: unknown, code?: ErrorCode): never {
  const message = `${name} must be ${expected}, but is ${described(value)}`;
  throw new FourlaneError(code ?? "badAttribute", message);
}

/** Returns the options, once they are known to be among the space-separated `names`. */
export function known<Options extends object>(
  options: Options | undefined,
  names: string,
): Partial<Options> {
  if (options === undefined || options === null) return {};
  if (tagOf(options) !== "Object") refuse("the options", "an object", options);
  const accepted = names.split(" ");
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined || name === "label" || accepted.includes(name)) continue;
    const message = `there is no option ${quoted(name)} here, only ${accepted.join(", ")}`;
    throw new FourlaneError("badAttribute", message);
  }
  // null means the default, as undefined does.
  const given = [...accepted, "label"].map((name) => [
    name,
    Reflect.get(options, name) ?? undefined,
  ]);
  return Object.fromEntries(given);
}

export function required<Given>(value: Given | undefined, name: string): Given {
  if (value === undefined) throw new FourlaneError("badAttribute", `${name} is required`);
  return value;
}

export function oneOf<Choice extends string>(
  value: Choice | undefined,
  name: string,
  choices: readonly Choice[],
): Choice | undefined {
  if (value === undefined || choices.includes(value)) return value;
  return refuse(name, `one of ${quotedList(choices)}`, value);
}

export function flag(value: boolean | undefined, name: string): boolean {
  return value === undefined || typeof value === "boolean"
    ? !!value
    : refuse(name, "true or false", value);
}

export function float<Given extends number | undefined>(value: Given, name: string): Given {
  return value === undefined || typeof value === "number" ? value : refuse(name, "a number", value);
}

export function integer<Given extends number | bigint | undefined>(
  value: Given,
  name: string,
  code?: ErrorCode,
): Given {
  const isInteger = code === "badAxis" ? Number.isSafeInteger : Number.isInteger;
  if (value === undefined || typeof value === "bigint" || isInteger(value)) return value;
  return refuse(name, "a whole number", value, code);
}

export function integers(
  value: readonly number[],
  name: string,
  length?: number,
): readonly number[] {
  const fits = Array.isArray(value) && (length ?? value.length) === value.length;
  if (fits && Array.from(value).every(Number.isInteger)) return value;
  return refuse(
    name,
    `an array of ${length === undefined ? "" : `${length} `}whole numbers`,
    value,
  );
}

export function checkedAxis(axis: number | undefined): number {
  return Number(integer(required(axis, "axis"), "axis", "badAxis"));
}

/** Counts an axis from the first, where it may have counted from the end. */
export function positionOf(axis: number, rank: number): number {
  const given = checkedAxis(axis);
  if (given >= -rank && given < rank) return given < 0 ? given + rank : given;
  throw new FourlaneError("badAxis", `axis ${axis} does not exist in a tensor of rank ${rank}`);
}
