import { bytes, number } from "./onnx_writer.mjs";

/**
 * A graph, to be appended to a model, with a tensor of float32 that lies in another file.
 * @param {string} name @param {number[]} shape @param {string} file
 */
export function externalTable(name, shape, file, offset = 0) {
  /** @param {number} field @param {string} value */
  const text = (field, value) => bytes(field, Buffer.from(value));
  /** @param {string} key @param {string} value */
  const entry = (key, value) => bytes(13, text(1, key), text(2, value));
  const sizes = shape.map((size) => number(1, size));
  const place = [number(14, 1), entry("location", file), entry("offset", `${offset}`)];
  return bytes(7, bytes(5, ...sizes, number(2, 1), text(8, name), ...place));
}
