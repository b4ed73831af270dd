// Takes a tensor in any of the forms that people have, and checks it.

import {
  checkedType,
  type DataArray,
  isDetached,
  isList,
  isTypedArray,
  typeNameOf,
} from "./arrays.ts";
import { bitsOf, cannotHold, isPackable, toArray, unpacked } from "./elements.ts";
import { FourlaneError } from "./errors.ts";
import { described, shapeText, tagOf } from "./messages.ts";
import { checkedShape, elementCount, maxRank, sameShape } from "./shape.ts";
import type { DataType, ElementType, TensorInfo } from "./tensor.ts";

/** What a tensor must be, and how errors name it, such as `input "x"`. */
export interface Expectation {
  readonly subject: string;
  readonly type: DataType | "string";
  readonly shape: TensorInfo["shape"];
}

export interface Feed {
  shape: readonly number[];
  data: DataArray | string[];
}

/** The fields that a tensor may come with. `dims` is onnxruntime's name, and `dataType` WebNN's. */
type Fields = Partial<Record<"data" | "type" | "dataType" | "shape" | "dims", unknown>>;

/** An input may be called "constructor", so what a record inherits does not count. */
export function own(record: Readonly<Record<string, unknown>>, name: string): unknown {
  return Object.hasOwn(record, name) ? record[name] : undefined;
}

function checkAttached(array: ArrayLike<unknown>, subject: string): void {
  if (array.length > 0 || !isTypedArray(array) || !isDetached(array)) return;
  const message = `the data of ${subject} is detached: it was transferred, or its memory has grown`;
  throw new FourlaneError("staleView", message);
}

function flattened(nested: ArrayLike<unknown>, subject: string): [unknown[], number[]] {
  const shape: number[] = [];
  for (let list: unknown = nested; isList(list) && shape.length <= maxRank; list = list[0]) {
    shape.push(list.length);
  }
  checkedShape(shape, subject);
  const values: unknown[] = [];
  const visit = (list: unknown, axis: number): void => {
    if (!isList(list) || list.length !== shape[axis]) {
      const found = isList(list) ? `one has ${list.length}` : `one is ${described(list)}`;
      const message = `the nested arrays of ${subject} must have ${shape[axis]} elements at depth`;
      throw new FourlaneError("badShape", `${message} ${axis}, but ${found}`);
    }
    for (let i = 0; i < list.length; i++) {
      if (axis + 1 < shape.length) visit(list[i], axis + 1);
      else values.push(list[i]);
    }
  };
  visit(nested, 0);
  return [values, shape];
}

/** The one shape that `count` elements can have under the declaration. */
function onlyShape(count: number, { subject, shape: declared }: Expectation): number[] {
  if (declared === null) return [count];
  const free = declared.filter((size) => typeof size !== "number").length;
  const fixed = elementCount(declared.map((size) => (typeof size === "number" ? size : 1)));
  const rest = count / fixed;
  const fits = free === 0 ? count === fixed : Number.isInteger(rest);
  if (fits && (free <= 1 || rest === 1)) {
    return declared.map((size) => (typeof size === "number" ? size : rest));
  }
  const problem = fits ? "fit in more than one way. Pass { shape, data }" : "do not fit";
  const message = `${subject} has shape ${shapeText(declared)}, which ${count} elements ${problem}`;
  throw new FourlaneError("badShape", message);
}

/** The type that a tensor names, or else that its typed array has, or else `fallback`. */
export function typeOf(value: unknown, subject: string, fallback: DataType): DataType {
  const tensor: Fields = isList(value) ? { data: value } : Object(value);
  const { data, type = tensor.dataType } = tensor;
  if (type !== undefined) return checkedType(type, subject);
  if (!isTypedArray(data)) return fallback;
  if (tagOf(data) === "Uint16Array" && fallback.endsWith("float16")) return fallback;
  return checkedType(typeNameOf(data), subject);
}

function isScalar(value: unknown, type: ElementType): boolean {
  return type === "string" ? typeof value === type : /number|bigint|boolean/.test(typeof value);
}

function toStrings(values: ArrayLike<unknown>, subject: string): string[] {
  const strings = Array.from(values);
  const i = strings.findIndex((value) => typeof value !== "string");
  return i < 0 ? (strings as string[]) : cannotHold(subject, "string", strings[i], i);
}

/** Checks the type, and that the data fills the shape. The engine checks the shape itself. */
export function toFeed(value: unknown, expected: Expectation): Feed {
  const { subject, type } = expected;
  let data = value;
  let shape: readonly number[] | undefined;
  if (typeof value === "object" && value !== null && !isList(value) && "data" in value) {
    const tensor: Fields = value;
    const givenType = tensor.type ?? tensor.dataType ?? type;
    if (givenType !== type && !(givenType === "int32" && type === "int64")) {
      const message = `${subject} must be ${type}, but its type is ${described(givenType)}`;
      throw new FourlaneError("badType", message);
    }
    data = tensor.data;
    const givenShape = tensor.shape ?? tensor.dims ?? undefined;
    if (givenShape !== undefined) shape = checkedShape(givenShape, subject);
  }

  let values: ArrayLike<unknown>;
  if (Array.isArray(data) && isList(data[0])) {
    const [flat, nesting] = flattened(data, subject);
    if (shape !== undefined && !sameShape(shape, nesting)) {
      const message = `${subject} has shape ${shapeText(shape)}, but its data is nested as`;
      throw new FourlaneError("badShape", `${message} ${shapeText(nesting)}`);
    }
    [values, shape] = [flat, nesting];
  } else if (isList(data)) {
    checkAttached(data, subject);
    values = data;
  } else if (isScalar(data, type)) {
    values = [data];
    if (expected.shape === null) shape ??= [];
  } else {
    const message = `${subject} must be { shape, data }, an array or a ${type === "string" ? type : "number"}, but`;
    throw new FourlaneError(
      "badType",
      `${message} ${data === value ? "" : "its data "}is ${described(data)}`,
    );
  }

  shape ??= checkedShape(onlyShape(values.length, expected), subject);
  const count = elementCount(shape);
  if (count !== values.length) {
    const isPacked =
      type !== "string" &&
      isPackable(type) &&
      /int8$/.test(typeNameOf(values)) &&
      values.length === Math.ceil((count * bitsOf(type)) / 8);
    if (!isPacked) {
      const message = `${subject} has shape ${shapeText(shape)}, which takes ${count}`;
      throw new FourlaneError("badShape", `${message} elements, but its data has ${values.length}`);
    }
    values = unpacked(values as Uint8Array, type, count);
  }
  // Other engines take a list of one for a scalar, so programs are written that way.
  if (expected.shape?.length === 0 && shape.length === 1 && values.length === 1) shape = [];
  const elements = type === "string" ? toStrings(values, subject) : toArray(values, type, subject);
  return { shape, data: elements };
}
