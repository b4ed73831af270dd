// Reads tensors, sequences and optionals without the engine's help. The field numbers are those of onnx.proto.
import { readFileSync } from "node:fs";
import { unpack } from "../support/narrow_types.mjs";

const types = {
  1: ["float32", Float32Array],
  2: ["uint8", Uint8Array],
  3: ["int8", Int8Array],
  4: ["uint16", Uint16Array],
  5: ["int16", Int16Array],
  6: ["int32", Int32Array],
  7: ["int64", BigInt64Array],
  9: ["bool", Uint8Array],
  10: ["float16", Uint16Array],
  11: ["float64", Float64Array],
  12: ["uint32", Uint32Array],
  13: ["uint64", BigUint64Array],
  16: ["bfloat16", Uint16Array],
  17: ["float8e4m3fn", Uint8Array],
  18: ["float8e4m3fnuz", Uint8Array],
  19: ["float8e5m2", Uint8Array],
  20: ["float8e5m2fnuz", Uint8Array],
  21: ["uint4", Uint8Array],
  22: ["int4", Int8Array],
  23: ["float4e2m1", Uint8Array],
  24: ["float8e8m0", Uint8Array],
  25: ["uint2", Uint8Array],
  26: ["int2", Int8Array],
};

class Cursor {
  at = 0;

  constructor(bytes) {
    this.bytes = bytes;
  }

  get isDone() {
    return this.at === this.bytes.length;
  }

  varint() {
    let value = 0n;
    for (let shift = 0n; ; shift += 7n) {
      value |= BigInt(this.bytes[this.at] & 127) << shift;
      if (this.bytes[this.at++] < 128) return BigInt.asIntN(64, value);
    }
  }

  part() {
    const length = Number(this.varint());
    this.at += length;
    return this.bytes.slice(this.at - length, this.at);
  }
}

function packedIntegers(bytes, Class) {
  const numbers = [];
  for (const cursor = new Cursor(bytes); !cursor.isDone; ) numbers.push(cursor.varint());
  return Class.from(numbers, Class.name.startsWith("Big") ? BigInt : Number);
}

function parseTensor(bytes) {
  const fields = {};
  const shape = [];
  const strings = [];
  for (const cursor = new Cursor(bytes); !cursor.isDone; ) {
    const tag = Number(cursor.varint());
    fields[tag >> 3] = (tag & 7) === 2 ? cursor.part() : Number(cursor.varint());
    if (tag >> 3 === 1) shape.push(fields[1]);
    if (tag >> 3 === 6) strings.push(Buffer.from(fields[6]).toString());
  }
  const name = new TextDecoder().decode(fields[8]);
  if (fields[2] === 8) return { name, tensor: { type: "string", shape, data: strings } };
  const [type, Class] = types[fields[2]];
  const raw = fields[9] ?? fields[4] ?? fields[10];
  const data = raw
    ? new Class(raw.buffer)
    : packedIntegers(fields[5] ?? fields[7] ?? fields[11] ?? [], Class);
  return { name, tensor: unpack({ type, shape, data }) };
}

export const readTensor = (path) => parseTensor(new Uint8Array(readFileSync(path)));

function messagesIn(bytes, field) {
  const found = [];
  for (const cursor = new Cursor(bytes); !cursor.isDone; ) {
    const tag = Number(cursor.varint());
    const value = (tag & 7) === 2 ? cursor.part() : cursor.varint();
    if (tag >> 3 === field) found.push(value);
  }
  return found;
}

/** A SequenceProto or an OptionalProto, as `run` takes it. Only the port tells which it is. */
export function readContainer(path, container) {
  const [tensorField, sequenceField] = [3, 5];
  let message = new Uint8Array(readFileSync(path));
  if (container === "optionalSequence") [message] = messagesIn(message, sequenceField);
  const tensors =
    message && messagesIn(message, tensorField).map((each) => parseTensor(each).tensor);
  return (container === "optional" ? tensors[0] : tensors) ?? null;
}
