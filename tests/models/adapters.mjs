// Fourlane and onnxruntime behind one interface. The caller imports them, so that it can time that.

/**
 * @typedef {import("./engines.mjs").Tensor} Tensor
 * @typedef {import("./engines.mjs").Loaded} Loaded
 * @typedef {typeof import("fourlane")} Fourlane
 * @typedef {typeof import("onnxruntime-web")} OnnxRuntime
 * @typedef {{ simd: import("./engines.mjs").Simd | undefined, threads: number }} Settings
 * @typedef {import("fourlane").EngineName} EngineName
 */

/**
 * Starts an engine with exactly these settings, or throws.
 * @param {Fourlane} fourlane
 * @param {Settings} settings
 * @param {EngineName} [name]
 */
export async function startFourlane({ init }, { simd, threads }, name = "full") {
  const engine = await init({ engine: name, simd, threads });
  const { info } = engine;
  if (info.threads === threads && info.simd === (simd ?? info.simd)) return engine;
  engine.dispose();
  const asked = `${threads} thread(s) and the ${simd ?? "default"} build`;
  throw new Error(`asked Fourlane for ${asked}, but got ${info.threads} and ${info.simd}`);
}

/**
 * Tries the lite engine first, as `load` does, but shares it with no other model.
 * @param {Fourlane} fourlane
 * @param {Uint8Array} bytes
 * @param {Settings} settings
 * @param {EngineName} [name]
 * @returns {Promise<Loaded>}
 */
export async function inFourlane(fourlane, bytes, settings, name = "lite") {
  const engine = await startFourlane(fourlane, settings, name);
  try {
    const model = engine.loadSync(bytes);
    return {
      prepare: (feeds) => ({ run: () => model.run(feeds), outputs: async () => model.run(feeds) }),
      dispose: () => engine.dispose(),
    };
  } catch (error) {
    engine.dispose();
    const isUnsupported = error instanceof fourlane.FourlaneError && error.code === "unsupported";
    if (name === "full" || !isUnsupported) throw error;
    return inFourlane(fourlane, bytes, settings, "full");
  }
}

/** @template From, To @param {Record<string, From>} record @param {(value: From) => To} convert */
export function mapValues(record, convert) {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, convert(value)]));
}

/** @param {import("onnxruntime-web").Tensor} tensor */
export const fromOrt = ({ type, dims, data }) =>
  /** @type {Tensor} */ ({ type, shape: [...dims], data });

/** @param {OnnxRuntime} ort @param {Tensor} tensor */
export const toOrt = (ort, { type, data, shape }) =>
  new ort.Tensor(/** @type {import("onnxruntime-web").Tensor.Type} */ (type), data, shape);

/**
 * Serves onnxruntime-node too, whose interface is the same.
 * @param {OnnxRuntime} ort
 * @param {Uint8Array} bytes
 * @param {import("onnxruntime-web").InferenceSession.SessionOptions} options
 * @returns {Promise<Loaded>}
 */
export async function inOnnxRuntime(ort, bytes, options) {
  const session = await ort.InferenceSession.create(bytes, { ...options, logSeverityLevel: 3 });
  return {
    prepare(feeds) {
      const converted = mapValues(feeds, (tensor) => toOrt(ort, tensor));
      const run = () => session.run(converted);
      return { run, outputs: async () => mapValues(await run(), fromOrt) };
    },
    dispose: () => session.release(),
  };
}

/** @param {OnnxRuntime} ort @param {number} threads */
export function configureOnnxRuntimeWeb({ env }, threads) {
  env.wasm.numThreads = threads;
  env.wasm.wasmPaths = new URL("../../node_modules/onnxruntime-web/dist/", import.meta.url).href;
  env.logLevel = "error";
}

/** The count that onnxruntime-web's first session fixed. @type {number | undefined} */
let threadsStarted;

/** @param {OnnxRuntime} ort @param {Uint8Array} bytes @param {number} threads */
export async function inOnnxRuntimeWeb(ort, bytes, threads) {
  if (threadsStarted === undefined) configureOnnxRuntimeWeb(ort, threads);
  const loaded = await inOnnxRuntime(ort, bytes, { executionProviders: ["wasm"] });
  // Where it cannot start workers, it sets this back to 1.
  threadsStarted ??= ort.env.wasm.numThreads;
  if (threadsStarted === threads) return loaded;
  await loaded.dispose();
  throw new Error(`asked onnxruntime-web for ${threads} thread(s), but it has ${threadsStarted}`);
}
