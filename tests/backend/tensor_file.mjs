// Reads a TensorProto without the engine's help. The field numbers are those of onnx.proto.
import { readFileSync } from "node:fs";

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

export function readTensor(path) {
  const fields = {};
  const shape = [];
  for (const cursor = new Cursor(new Uint8Array(readFileSync(path))); !cursor.isDone; ) {
    const tag = Number(cursor.varint());
    fields[tag >> 3] = (tag & 7) === 2 ? cursor.part() : Number(cursor.varint());
    if (tag >> 3 === 1) shape.push(fields[1]);
  }
  const [type, Class] = types[fields[2]];
  const raw = fields[9] ?? fields[4] ?? fields[10];
  const data = raw
    ? new Class(raw.buffer)
    : packedIntegers(fields[5] ?? fields[7] ?? fields[11] ?? [], Class);
  return { name: new TextDecoder().decode(fields[8]), tensor: { type, shape, data } };
}
