// Inputs for the cases, the same in every run.
import { randomNumbers } from "../models/inputs.mjs";

let random = randomNumbers(1);

/** Keeps one file's numbers from depending on the files before it. */
export function reseed() {
  random = randomNumbers(1);
}

const arrays = {
  bool: Uint8Array,
  float16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
};

/** Without a shape, the values are a list. Those of float16 are its bits. */
export function tensor(type, values, shape = [values.length]) {
  return { type, shape, data: arrays[type].from(values, type === "int64" ? BigInt : Number) };
}

export const scalar = (type, value) => tensor(type, [value], []);

/** Uniform in [low, high), and rounded down for a type of integers. */
export function uniform(type, shape, low, high) {
  const length = shape.reduce((product, size) => product * size, 1);
  const values = Array.from({ length }, () => low + ((random() + 1) / 2) * (high - low));
  return tensor(type, /^float(32|64)$/.test(type) ? values : values.map(Math.floor), shape);
}

export const floats = (...shape) => uniform("float32", shape, -1, 1);
