// TensorFlow.js on its wasm backend, with one thread, as a contender.

/**
 * @typedef {typeof import("@tensorflow/tfjs-core")} Library
 * @typedef {import("@tensorflow/tfjs-core").Tensor} TfTensor
 * @typedef {(tf: Library, inputs: Record<string, TfTensor>) => TfTensor} Formula
 */

const folder = new URL("../node_modules/@tensorflow/", import.meta.url);

/** @param {string} path */
function addScript(path) {
  return new Promise((onload, onerror) => {
    const src = new URL(path, folder).href;
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
  });
}

/** @returns {Promise<[Library, typeof import("@tensorflow/tfjs-backend-wasm")]>} */
async function libraries() {
  if (!globalThis.document) {
    const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);
    return [require("@tensorflow/tfjs-core"), require("@tensorflow/tfjs-backend-wasm")];
  }
  await addScript("tfjs-core/dist/tf-core.min.js");
  await addScript("tfjs-backend-wasm/dist/tf-backend-wasm.min.js");
  const tf = Reflect.get(globalThis, "tf");
  return [tf, tf.wasm];
}

async function start() {
  const [tf, backend] = await libraries();
  const files = new URL("tfjs-backend-wasm/dist/", folder);
  backend.setWasmPaths(globalThis.document ? files.href : decodeURIComponent(files.pathname));
  tf.enableProdMode();
  tf.env().set("WASM_HAS_MULTITHREAD_SUPPORT", false);
  if (!(await tf.setBackend("wasm"))) throw new Error("TensorFlow.js could not start its wasm");
  return tf;
}

/** @type {Promise<Library> | undefined} */
let started;

/** The library, with its backend running. */
export function tensorFlow() {
  started ??= start();
  return started;
}

/**
 * It cannot read the model, so `formula` computes the output "y". A run copies in and out.
 * @param {Formula} formula
 * @returns {Record<string, import("./contenders.mjs").Contender>}
 */
export function inTensorFlow(formula) {
  /** @type {import("./contenders.mjs").Contender} */
  async function contender() {
    const tf = await tensorFlow();
    return {
      prepare(feeds) {
        const run = () => {
          tf.engine().startScope();
          /** @type {Record<string, TfTensor>} */
          const inputs = {};
          for (const [name, { data, shape }] of Object.entries(feeds)) {
            inputs[name] = tf.tensor(/** @type {Float32Array} */ (data), shape);
          }
          const y = formula(tf, inputs);
          const data = /** @type {Float32Array} */ (y.dataSync());
          tf.engine().endScope();
          return { y: { type: /** @type {const} */ ("float32"), shape: y.shape, data } };
        };
        return { run, outputs: async () => run() };
      },
      dispose() {},
    };
  }
  return { "TensorFlow.js": contender };
}
