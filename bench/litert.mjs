// LiteRT.js on its CPU backend, XNNPACK, with one thread.
import { compareOutputs } from "../tests/models/compare.mjs";
import { floats } from "../tests/models/inputs.mjs";
import { readModel } from "../tests/models/read_model.mjs";

/**
 * What is used of the package, whose own types are not installed.
 * @typedef {{ toTypedArray(): Float32Array, delete(): void }} LiteTensor
 *
 * @typedef {object} CompiledModel
 * @property {() => { shape: Int32Array }[]} getInputDetails
 * @property {(inputs: LiteTensor[]) => Promise<LiteTensor[]>} run
 * @property {() => void} delete
 *
 * @typedef {object} Library
 * @property {(wasmFolder: string) => Promise<unknown>} loadLiteRt
 * @property {(model: Uint8Array, options: object) => Promise<CompiledModel>} loadAndCompile
 * @property {new (data: Float32Array, shape: number[]) => LiteTensor} Tensor
 */

/**
 * Its wasm runs in Node, but its loader knows only pages and workers, so this poses as a worker.
 * @param {Library} library
 * @param {URL} wasmFolder
 */
async function startInNode(library, wasmFolder) {
  const { readFileSync } = process.getBuiltinModule("node:fs");
  const { createRequire } = process.getBuiltinModule("node:module");
  const { fileURLToPath } = process.getBuiltinModule("node:url");
  const folder = fileURLToPath(wasmFolder);
  /** @param {string} path */
  function importScripts(path) {
    const source = `${readFileSync(path, "utf8")}\nself.ModuleFactory = ModuleFactory;`;
    new Function("require", "__dirname", source)(createRequire(path), folder);
  }
  const workerGlobals = { self: globalThis, importScripts };
  Object.assign(globalThis, workerGlobals);
  try {
    await library.loadLiteRt(folder);
  } finally {
    for (const name of Object.keys(workerGlobals)) Reflect.deleteProperty(globalThis, name);
  }
}

/** @param {URL} url */
async function readFloats(url) {
  return new Float32Array(new Uint8Array(await readModel(url)).buffer);
}

/**
 * Its weights are not the ONNX file's, so it is checked against Keras. A run copies in and out.
 * @param {string} folder The URL of what `liteRtFolder` gets.
 * @param {string} name
 */
export async function loadInLiteRt(folder, name) {
  const base = new URL(folder, import.meta.url);
  const core = new URL("node_modules/@litertjs/core/", base);
  /** @type {Library} */
  const library = await import(new URL("dist/index.js", core).href);
  const wasmFolder = new URL("wasm/", core);
  await (globalThis.document
    ? library.loadLiteRt(wasmFolder.href)
    : startInNode(library, wasmFolder));

  const bytes = await readModel(new URL(`${name}/model.tflite`, base));
  const options = { accelerator: "wasm", cpuOptions: { numThreads: 1 } };
  const model = await library.loadAndCompile(bytes, options);
  const shape = [...model.getInputDetails()[0].shape];
  const image = await readFloats(new URL(`${name}/input.bin`, base));
  async function run() {
    const input = new library.Tensor(image, shape);
    const [output] = await model.run([input]);
    const data = output.toTypedArray();
    input.delete();
    output.delete();
    return data;
  }

  /** @param {Float32Array} data */
  const asOutputs = (data) => ({ "LiteRT.js's output": floats([data.length], data) });
  const expected = await readFloats(new URL(`${name}/output.bin`, base));
  compareOutputs(asOutputs(await run()), asOutputs(expected));
  return { run, dispose: () => model.delete() };
}
