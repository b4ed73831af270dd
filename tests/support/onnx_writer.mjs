// Writes small ONNX files, in Node and in a page. The field numbers are those of onnx.proto.

/**
 * @typedef {import("fourlane").PlainTensor<import("fourlane").ElementType>} Tensor
 * @typedef {"sequence" | "optional" | { keys: string }} Level A container, or a map with such keys.
 * @typedef {[type: string, shape?: (number | string | null)[], ...outermostFirst: Level[]]} Declaration
 * @typedef {number | string | number[] | string[] | { float: number } | { floats: number[] } | Tensor | Graph} Attribute
 *
 * @typedef {object} Node
 * @property {string} op With its domain and a dot before it, if it has one.
 * @property {string[]} inputs
 * @property {string[]} outputs
 * @property {Record<string, Attribute>} [attributes]
 * @property {string} [name]
 * @property {Record<string, string>} [metadata]
 *
 * @typedef {object} Graph
 * @property {Record<string, Declaration>} [inputs]
 * @property {Record<string, Declaration>} outputs
 * @property {Node[]} nodes
 * @property {Record<string, Tensor>} [constants]
 */

const types =
  "? float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 uint64 complex64 ? bfloat16 " +
  "float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz uint4 int4 float4e2m1 float8e8m0 uint2 int2";

/** @param {string} type */
export const typeNumber = (type) => types.split(" ").indexOf(type);

/** @param {number} value */
function varint(value) {
  const bytes = [];
  let rest = BigInt.asUintN(64, BigInt(value));
  for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return [...bytes, Number(rest)];
}

/** @param {number} field @param {number} value */
export const number = (field, value) => [...varint(field * 8), ...varint(value)];

/** @param {number} field @param {...(number[] | Uint8Array)} parts */
export function bytes(field, ...parts) {
  const body = parts.flatMap((part) => Array.from(part));
  return varint(field * 8 + 2).concat(varint(body.length), body);
}

/** @param {number} field @param {string} value */
const text = (field, value) => bytes(field, new TextEncoder().encode(value));

/** @param {number} field @param {number} value */
const float = (field, value) => [field * 8 + 5, ...new Uint8Array(Float32Array.of(value).buffer)];

/** @param {number[]} inner A TypeProto. @param {Level} level */
function typeAround(inner, level) {
  if (typeof level === "object")
    return bytes(5, number(1, typeNumber(level.keys)), bytes(2, inner));
  return bytes(level === "sequence" ? 4 : 9, bytes(1, inner));
}

/** @param {number} field @param {Record<string, Declaration>} declarations */
function valueInfos(field, declarations) {
  return Object.entries(declarations).map(([name, [type, shape, ...levels]]) => {
    const sizes = shape?.map((size) =>
      bytes(1, size === null ? [] : typeof size === "number" ? number(1, size) : text(2, size)),
    );
    const tensorType = bytes(1, number(1, typeNumber(type)), sizes ? bytes(2, ...sizes) : []);
    return bytes(field, text(1, name), bytes(2, levels.reduceRight(typeAround, tensorType)));
  });
}

/** @param {Attribute} value @returns {number[][]} */
function attributeValue(value) {
  if (typeof value === "number") return [number(20, 2), number(3, value)];
  if (typeof value === "string") return [number(20, 3), text(4, value)];
  if (Array.isArray(value)) {
    const items = value.map((each) => (typeof each === "string" ? text(9, each) : number(8, each)));
    return [number(20, typeof value[0] === "string" ? 8 : 7), ...items];
  }
  if ("nodes" in value) return [number(20, 5), graph(6, value)];
  if ("data" in value) return [number(20, 4), bytes(5, writeTensor("", value))];
  if ("floats" in value) return [number(20, 6), ...value.floats.map((each) => float(7, each))];
  return [number(20, 1), float(2, value.float)];
}

/** @param {Node} node */
function nodeBytes({ op, inputs, outputs, attributes = {}, name = "", metadata = {} }) {
  const dot = op.lastIndexOf(".");
  return bytes(
    1,
    ...inputs.map((input) => text(1, input)),
    ...outputs.map((output) => text(2, output)),
    text(3, name),
    text(4, op.slice(dot + 1)),
    ...Object.entries(attributes).map(([key, value]) =>
      bytes(5, text(1, key), ...attributeValue(value)),
    ),
    text(7, op.slice(0, Math.max(dot, 0))),
    ...Object.entries(metadata).map(([key, value]) => bytes(9, text(1, key), text(2, value))),
  );
}

/** A TensorProto, as in a .pb file. @param {string} name @param {Tensor} tensor */
export function writeTensor(name, { type, shape, data }) {
  const sizes = shape.map((size) => number(1, size));
  const raw = Array.isArray(data)
    ? data.flatMap((each) => text(6, each))
    : bytes(9, new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
  return Uint8Array.from([...sizes, number(2, typeNumber(type)), text(8, name), raw].flat());
}

/** @param {number} field @param {Graph} description */
function graph(field, { inputs = {}, outputs, nodes, constants = {} }) {
  const initializers = Object.entries(constants).map(([name, tensor]) =>
    bytes(5, writeTensor(name, tensor)),
  );
  return bytes(
    field,
    nodes.flatMap(nodeBytes),
    text(2, "graph"),
    initializers.flat(),
    ...valueInfos(11, inputs),
    ...valueInfos(12, outputs),
  );
}

/** @param {Graph & { opset?: number, mlOpset?: number, metadata?: Record<string, string> }} description */
export function writeOnnx(description) {
  const opsets = [
    bytes(8, number(2, description.opset ?? 17)),
    bytes(8, text(1, "com.microsoft"), number(2, 1)),
    bytes(8, text(1, "ai.onnx.ml"), number(2, description.mlOpset ?? 3)),
  ];
  const metadata = Object.entries(description.metadata ?? {}).map(([key, value]) =>
    bytes(14, text(1, key), text(2, value)),
  );
  return Uint8Array.from([number(1, 8), graph(7, description), ...opsets, ...metadata].flat());
}
