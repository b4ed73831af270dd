// NumPy's format for one array.

import { arrayClasses, type DataArray, typeNameOf } from "../base/arrays.ts";
import { quoted } from "../base/messages.ts";
import { elementCount } from "../base/shape.ts";
import type { DataType } from "../base/tensor.ts";
import { type AnyTensor, valuesOf } from "../tools/values.ts";

const magic = "\x93NUMPY";

const types: Readonly<Record<string, DataType>> = {
  b1: "bool",
  f2: "float16",
  f4: "float32",
  f8: "float64",
  i1: "int8",
  i2: "int16",
  i4: "int32",
  i8: "int64",
  u1: "uint8",
  u2: "uint16",
  u4: "uint32",
  u8: "uint64",
};

export const isNpy = (file: Buffer): boolean => file.toString("latin1", 0, 6) === magic;

/** Moves the elements of an array whose first axis is the fastest. */
function toRowMajor(bytes: Uint8Array, shape: number[], width: number): Uint8Array<ArrayBuffer> {
  const moved = new Uint8Array(bytes.length);
  const strides = shape.map((_, axis) => width * elementCount(shape.slice(axis + 1)));
  for (let from = 0; from < bytes.length; from += width) {
    let to = 0;
    let rest = from / width;
    shape.forEach((size, axis) => {
      to += (rest % size) * (strides[axis] as number);
      rest = Math.floor(rest / size);
    });
    for (let i = 0; i < width; i++) moved[to + i] = bytes[from + i] as number;
  }
  return moved;
}

/** NumPy stores each string as `length` code points, of which those at the end may be padding. */
function toStrings(codes: Uint32Array, count: number, length: number): string[] {
  if (codes.some((code) => code > 0x10ffff)) throw new SyntaxError("its strings are not Unicode");
  return Array.from({ length: count }, (_, i) => {
    const own = codes.subarray(i * length, (i + 1) * length);
    const padded = Array.from(own, (code) => String.fromCodePoint(code)).join("");
    return padded.replace(/(?<!\0)\0+$/, "");
  });
}

/** Throws a SyntaxError that names the cause. */
export function readNpy(file: Buffer): AnyTensor {
  const lengthBytes = file[6] === 1 ? 2 : 4;
  const start = 8 + lengthBytes;
  const end = file.length < start ? Infinity : start + file.readUIntLE(8, lengthBytes);
  if (end > file.length) throw new SyntaxError("it is cut short within its header");
  const header = file.toString("utf8", start, end);
  const field = (name: string, value: string): string => {
    const found = new RegExp(`['"]${name}['"]\\s*:\\s*${value}`).exec(header)?.[1];
    if (found === undefined) throw new SyntaxError(`its header has no valid ${name}`);
    return found;
  };
  const descriptor = field("descr", "['\"]?([^'\"]+)");
  const code = descriptor.replace(/^[<>|=]/, "");
  const stringLength = /^U(\d+)$/.exec(code)?.[1];
  const numberType = Object.hasOwn(types, code) ? types[code] : undefined;
  const type = stringLength === undefined ? numberType : "string";
  if (type === undefined) {
    const kind = descriptor.startsWith("[") ? "records" : `of the type ${quoted(descriptor)}`;
    throw new SyntaxError(`its elements are ${kind}. Convert them to numbers or str with astype`);
  }
  const shape = (field("shape", "\\(([\\d\\s,L]*)\\)").match(/\d+/g) ?? []).map(Number);
  const Class = arrayClasses[type === "string" ? "uint32" : type];
  const unit = Class.BYTES_PER_ELEMENT;
  const width = unit * Number(stringLength ?? 1);
  const [found, needed] = [file.length - end, width * elementCount(shape)];
  if (found !== needed) {
    const cause = found < needed ? "it is cut short" : "it holds more than one array";
    throw new SyntaxError(
      `${cause}: ${type} [${shape}] takes ${needed} bytes, and it has ${found}`,
    );
  }
  const stored = file.subarray(end);
  const isFortran = field("fortran_order", "(True|False)") === "True";
  const bytes = isFortran ? toRowMajor(stored, shape, width) : new Uint8Array(stored);
  if (descriptor.startsWith(">") && unit > 1)
    Buffer.from(bytes.buffer)[`swap${(8 * unit) as 16 | 32 | 64}`]();
  const data = new Class(bytes.buffer);
  if (type !== "string") return { type, shape, data } as AnyTensor;
  return { type, shape, data: toStrings(data as Uint32Array, elementCount(shape), width / unit) };
}

/** NumPy's code for a tensor's type, and the elements in it. A type that NumPy lacks is widened. */
function inNumPy(tensor: AnyTensor): [code: string, data: DataArray] {
  const codeOf = (type: string): string | undefined =>
    Object.keys(types).find((code) => types[code] === type);
  if (tensor.type !== "string") {
    const own = codeOf(tensor.type);
    if (own !== undefined) return [own, tensor.data];
    const values = valuesOf(tensor);
    return [codeOf(typeNameOf(values)) as string, values];
  }
  const strings = tensor.data.map((text) => Array.from(text, (c) => c.codePointAt(0) as number));
  const length = strings.reduce((longest, codes) => Math.max(longest, codes.length), 1);
  const data = new Uint32Array(strings.length * length);
  for (const [i, codes] of strings.entries()) data.set(codes, i * length);
  return [`U${length}`, data];
}

export function writeNpy(tensor: AnyTensor): Buffer {
  const [code, data] = inNumPy(tensor);
  const order = data.BYTES_PER_ELEMENT === 1 ? "|" : "<";
  const shape = tensor.shape.join(", ") + (tensor.shape.length === 1 ? "," : "");
  const fields = `{'descr': '${order}${code}', 'fortran_order': False, 'shape': (${shape}), }`;
  // The elements start at a multiple of 64.
  const header = `${fields.padEnd(Math.ceil((fields.length + 11) / 64) * 64 - 11)}\n`;
  const opening = Buffer.from(`${magic}\x01\0\0\0${header}`, "latin1");
  opening.writeUInt16LE(header.length, 8);
  return Buffer.concat([opening, new Uint8Array(data.buffer, data.byteOffset, data.byteLength)]);
}
