// Sequences, maps and optionals cross to the engine as lists of tensors, their parts. The parts of
// a map are its keys and its values. Maps that share their keys may have a row of values each.

import { FourlaneError } from "./errors.ts";
import { type Expectation, type Feed, toFeed } from "./feeds.ts";
import { described, tagOf } from "./messages.ts";
import type { DataType, ElementType, Tensor, TensorInfo } from "./tensor.ts";
import type { ModelMap, ModelValue } from "./values.ts";

/** `parts` is null for an empty optional. */
export interface ContainerFeed {
  parts: Feed[] | null;
}

type Kind = Pick<TensorInfo, "container" | "keyType">;

export const isSequence = ({ container }: Kind): boolean => /sequence/i.test(container as string);

function refuse(value: unknown, subject: string, expected: string): never {
  throw new FourlaneError("badType", `${subject} must be ${expected}, but is ${described(value)}`);
}

function mapParts(map: unknown, subject: string, { type, keyType }: Expectation & Kind): Feed[] {
  const isMap = tagOf(map) === "Map";
  if (!isMap && tagOf(map) !== "Object") refuse(map, subject, "a Map or an object");
  const entries = isMap ? [...(map as ModelMap)] : Object.entries(map as object);
  const part = (what: string, partType: unknown, data: unknown[]): Feed =>
    toFeed(
      { data, shape: [data.length] },
      { subject: `a ${what} of ${subject}`, type: partType as DataType, shape: null },
    );
  // The keys of an object are strings, even where they were written as numbers.
  const hasNumerals = !isMap && keyType === "int64";
  const keys = part(
    "key",
    keyType,
    entries.map(([key]) => (hasNumerals && /^-?\d+$/.test(key as string) ? BigInt(key) : key)),
  );
  if (new Set<unknown>(keys.data).size < entries.length)
    throw new FourlaneError("badInput", `${subject} has the same key twice`);
  const values = entries.map(([, value]) => value);
  return [keys, part("value", type, values)];
}

/** Checks what is fed to an input that is no tensor. */
export function toContainerFeed(value: unknown, input: Expectation & Kind): ContainerFeed {
  if (value === null && input.container?.startsWith("optional")) return { parts: null };
  const partsOf = (element: unknown, subject: string): Feed[] =>
    input.keyType ? mapParts(element, subject, input) : [toFeed(element, { ...input, subject })];
  if (!isSequence(input)) return { parts: partsOf(value, input.subject) };
  if (!Array.isArray(value)) refuse(value, input.subject, "an array, since it is a sequence");
  const elements = Array.from(value, (each, i) =>
    partsOf(each, `element ${i} of ${input.subject}`),
  );
  return { parts: elements.flat() };
}

type Part = Pick<Tensor<ElementType>, "data"> & { shape: readonly number[] };

function mapsOf(parts: readonly Part[]): ModelMap[] {
  const maps: ModelMap[] = [];
  for (let i = 0; i < parts.length; i += 2) {
    // Each read of a BigInt64Array would make a new bigint.
    const keys = [...(parts[i] as Part).data] as (bigint | string)[];
    const { shape, data } = parts[i + 1] as Part;
    const rows = shape.length > 1 ? (shape[0] as number) : 1;
    for (let row = 0, at = 0; row < rows; row++) {
      const map: ModelMap = new Map();
      for (const key of keys) map.set(key, data[at++] as number);
      maps.push(map);
    }
  }
  return maps;
}

/** The value that these parts make up. */
export function fromParts(parts: readonly Part[] | null, port: Kind): ModelValue {
  const elements = parts && port.keyType ? mapsOf(parts) : parts;
  return (isSequence(port) ? elements : (elements?.[0] ?? null)) as ModelValue;
}
