// The narrow types as ONNX defines them, in plain arithmetic.

/** @typedef {{ type: string, shape: number[], data: any }} NarrowTensor */

/** The bits of the exponent and of the mantissa, and the bias. @type {Record<string, number[]>} */
export const narrowFloats = {
  float8e4m3fn: [4, 3, 7],
  float8e4m3fnuz: [4, 3, 8],
  float8e5m2: [5, 2, 15],
  float8e5m2fnuz: [5, 2, 16],
  float4e2m1: [2, 1, 1],
  float8e8m0: [8, 0, 127],
};

export const narrowIntegers = ["int4", "uint4", "int2", "uint2"];

/** @param {string} type */
export const bitsOf = (type) => Number(type.match(/\d+/)?.[0] ?? 8);

/** The value that a float's bits stand for. @param {string} type @param {number} bits */
export function decode(type, bits) {
  const [exponentBits, mantissaBits, bias] = narrowFloats[type];
  if (type === "float8e8m0") return bits === 255 ? Number.NaN : 2 ** (bits - bias);
  const sign = bits >> (exponentBits + mantissaBits) ? -1 : 1;
  const exponent = (bits >> mantissaBits) % 2 ** exponentBits;
  const fraction = (bits / 2 ** mantissaBits) % 1;
  if (type.endsWith("uz") ? bits === 128 : type.endsWith("fn") && bits % 128 === 127)
    return Number.NaN;
  if (type === "float8e5m2" && exponent === 31) return fraction ? Number.NaN : sign * Infinity;
  return sign * (exponent ? (1 + fraction) * 2 ** (exponent - bias) : fraction * 2 ** (1 - bias));
}

/** The low bits of an integer, as a value of the type. @param {string} type @param {number} value */
export const wrap = (type, value) =>
  Number(BigInt[type.startsWith("int") ? "asIntN" : "asUintN"](bitsOf(type), BigInt(value)));

/** A tensor whose data is as a file has it, with several elements in a byte. @param {NarrowTensor} tensor */
export function pack({ type, shape, data }) {
  const bits = bitsOf(type);
  if (bits >= 8) return { type, shape, data };
  const bytes = new Uint8Array(Math.ceil((data.length * bits) / 8));
  for (const [i, value] of data.entries())
    bytes[(i * bits) >> 3] |= (value & (2 ** bits - 1)) << ((i * bits) % 8);
  return { type, shape, data: bytes };
}

/** @param {NarrowTensor} tensor */
export function unpack({ type, shape, data }) {
  const bits = bitsOf(type);
  if (bits >= 8) return { type, shape, data };
  const length = shape.reduce((product, size) => product * size, 1);
  /** @param {unknown} _ @param {number} i */
  const element = (_, i) => wrap(type, data[(i * bits) >> 3] >> ((i * bits) % 8));
  return { type, shape, data: data.constructor.from({ length }, element) };
}
