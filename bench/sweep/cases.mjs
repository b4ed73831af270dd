// The sweep's models and inputs, which scripts/sweep/ writes into the cache.
import { readdirSync, readFileSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { cachedFolder } from "../../scripts/lib/cache.mjs";
import { runLogged } from "../../scripts/lib/log.mjs";
import { onnxPython } from "../../scripts/lib/models.mjs";
import { sha256Of } from "../../scripts/lib/npm_folder.mjs";
import { root } from "../../scripts/lib/paths.mjs";

/** @typedef {{ name: string, family: string }} Case */

const arrays = {
  bool: Uint8Array,
  uint8: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  float16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
};

/** @param {string} path */
const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

export function sweepFolder() {
  const scripts = join(root, "scripts", "sweep");
  const sources = readdirSync(scripts)
    .filter((file) => file.endsWith(".py"))
    .sort()
    .map((file) => readFileSync(join(scripts, file)));
  return cachedFolder(join("models", "sweep"), sha256Of(Buffer.concat(sources)), async (to) => {
    await mkdir(to);
    await runLogged([await onnxPython(), "-B", join(scripts, "make_cases.py"), to]);
  });
}

/**
 * In the order of their names, so that the two sizes of a case are timed one after the other.
 * @param {string} folder
 */
export function listCases(folder) {
  /** @type {Case[]} */
  const cases = readJson(join(folder, "cases.json"));
  return cases.sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** @param {string} folder @param {string} name */
export function readCase(folder, name) {
  /** @type {{ name: string, type: keyof typeof arrays, shape: number[] }[]} */
  const inputs = readJson(join(folder, `${name}.json`));
  const file = readFileSync(join(folder, `${name}.bin`));
  let end = 0;
  const feeds = inputs.map(({ name, type, shape }) => {
    const start = end;
    end += shape.reduce((bytes, size) => bytes * size, arrays[type].BYTES_PER_ELEMENT);
    const { buffer } = new Uint8Array(file.subarray(start, end));
    return [name, { type, shape, data: new arrays[type](buffer) }];
  });
  return {
    bytes: readFileSync(join(folder, `${name}.onnx`)),
    feeds: /** @type {import("../../tests/models/engines.mjs").Tensors} */ (
      Object.fromEntries(feeds)
    ),
  };
}
