// ONNX's own test cases for the core operators.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { onnxCasesFolder } from "../../scripts/lib/models.mjs";

export async function coreCases() {
  const folder = await onnxCasesFolder();
  return readdirSync(folder)
    .filter((name) => /^test_(softmax|logsoftmax|selu|sce|nllloss)(_|$)/.test(name))
    .filter((name) => !name.includes("expanded"))
    .map((name) => join(folder, name));
}

const kinds = {
  1: ["float32", Float32Array],
  6: ["int32", Int32Array],
  7: ["int64", BigInt64Array],
};

/** Reads a TensorProto with raw data, whose other fields are all numbers or strings. */
export function readTensor(path) {
  const bytes = new Uint8Array(readFileSync(path));
  let at = 0;
  function varint() {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      value += (bytes[at] & 127) * scale;
      if (bytes[at++] < 128) return value;
    }
  }
  const fields = { 1: [] };
  while (at < bytes.length) {
    const tag = varint();
    const number = varint();
    const isBytes = (tag & 7) === 2;
    fields[tag >> 3] ??= [];
    fields[tag >> 3].push(isBytes ? bytes.slice(at, at + number) : number);
    if (isBytes) at += number;
  }
  const [type, Class] = kinds[fields[2][0]];
  return { type, shape: fields[1], data: new Class(fields[9][0].buffer) };
}
