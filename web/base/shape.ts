import { isList } from "./arrays.ts";
import { FourlaneError } from "./errors.ts";
import { described, shapeText } from "./messages.ts";

export const maxRank = 12;
export const maxElements = 2 ** 31 - 1;

export function elementCount(shape: readonly number[]): number {
  let count = 1;
  for (const size of shape) count *= size;
  return count;
}

export function sameShape(a: readonly number[], b: readonly number[]): boolean {
  if (a.length !== b.length) return false;
  for (let axis = 0; axis < a.length; axis++) if (a[axis] !== b[axis]) return false;
  return true;
}

/** Returns `given` as a list of sizes, which may be `given` itself. */
export function checkedShape(given: unknown, subject: string): readonly number[] {
  if (!isList(given)) {
    const message = `the shape of ${subject} must be an array, but is ${described(given)}`;
    throw new FourlaneError("badShape", message);
  }
  if (given.length > maxRank) {
    const message = `${subject} has ${given.length} axes, over the limit of ${maxRank}`;
    throw new FourlaneError("limit", message);
  }
  let isPlain = Array.isArray(given);
  let bound = 1;
  for (let axis = 0; axis < given.length; axis++) {
    const entry = given[axis];
    const size = typeof entry === "bigint" ? Number(entry) : entry;
    if (typeof size !== "number" || !Number.isInteger(size) || size < 0) {
      const message = `a size in the shape of ${subject} must be a whole number, 0 or more, but is`;
      throw new FourlaneError("badShape", `${message} ${described(entry)}`);
    }
    isPlain &&= size === entry;
    bound *= size || 1;
  }
  const shape = isPlain ? (given as number[]) : Array.from(given, Number);
  if (bound > maxElements) {
    const message = `${subject} has shape ${shapeText(shape)}, over the limit of`;
    throw new FourlaneError("limit", `${message} ${maxElements} elements`);
  }
  return shape;
}
