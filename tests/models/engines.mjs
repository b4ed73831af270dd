// Fourlane and its peer behind one interface, on one thread, in Node and in a page.
import { init } from "fourlane";
import * as ort from "onnxruntime-web";

/**
 * @typedef {import("fourlane").Tensor} Tensor
 * @typedef {Record<string, Tensor>} Tensors
 * @typedef {"simd128" | "relaxed"} Simd
 *
 * @typedef {object} Job A model with its inputs, already in the form that the engine wants.
 * @property {() => unknown} run Runs as a user would. Returns a promise only if the engine does.
 * @property {() => Promise<Tensors>} outputs Runs, and converts the result.
 *
 * @typedef {{ prepare(feeds: Tensors): Job, dispose(): unknown }} Loaded
 */

ort.env.wasm.numThreads = 1;
ort.env.wasm.wasmPaths = new URL("../../node_modules/onnxruntime-web/dist/", import.meta.url).href;
ort.env.logLevel = "error";

/**
 * The bytes of a model at a path in Node, or at a URL in a page.
 * @param {string} location
 */
export async function readModel(location) {
  const files = globalThis.process?.getBuiltinModule("node:fs/promises");
  if (files) return files.readFile(location);
  const response = await fetch(location);
  if (!response.ok) throw new Error(`${location} gave status ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

/** @param {Uint8Array} bytes @param {Simd | undefined} simd @returns {Promise<Loaded>} */
export async function loadInFourlane(bytes, simd) {
  const engine = await init({ threads: 1, simd });
  if (simd && engine.info.simd !== simd) throw new Error(`asked for ${simd}, but got the other`);
  const model = engine.loadSync(bytes);
  return {
    prepare: (feeds) => ({ run: () => model.run(feeds), outputs: async () => model.run(feeds) }),
    dispose: () => engine.dispose(),
  };
}

/** @template From, To @param {Record<string, From>} record @param {(value: From) => To} convert */
function mapValues(record, convert) {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, convert(value)]));
}

/** @param {Tensor} tensor */
const toOrt = ({ type, data, shape }) =>
  new ort.Tensor(/** @type {ort.Tensor.Type} */ (type), data, shape);

/** @param {ort.Tensor} tensor */
const fromOrt = ({ type, dims, data }) => /** @type {Tensor} */ ({ type, shape: [...dims], data });

/** @param {Uint8Array} bytes @returns {Promise<Loaded>} */
export async function loadInOnnxRuntime(bytes) {
  const options = { executionProviders: ["wasm"], logSeverityLevel: /** @type {const} */ (3) };
  const session = await ort.InferenceSession.create(bytes, options);
  return {
    prepare(feeds) {
      const converted = mapValues(feeds, toOrt);
      const run = () => session.run(converted);
      return { run, outputs: async () => mapValues(await run(), fromOrt) };
    },
    dispose: () => session.release(),
  };
}
