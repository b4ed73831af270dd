// onnxruntime-web's WebGPU provider, on `navigator.gpu`.
import { readFileSync } from "node:fs";
import * as ort from "onnxruntime-web/webgpu";
import {
  configureOnnxRuntimeWeb,
  fromOrt,
  mapValues,
  toOrt,
} from "../../tests/models/adapters.mjs";
import { cacheAsState, emptyCache } from "../../tests/models/decoding.mjs";

/**
 * @typedef {import("./contenders.mjs").Contender} Contender
 * @typedef {import("./contenders.mjs").Work} Work
 * @typedef {import("./cases.mjs").Tensors} Tensors
 */

configureOnnxRuntimeWeb(ort, 1);
// It would fetch the file, and Node fetches no file: URL.
ort.env.wasm.wasmBinary = readFileSync(
  new URL(`${ort.env.wasm.wasmPaths}ort-wasm-simd-threaded.asyncify.wasm`),
);

/** @param {Work} work @param {ort.InferenceSession.SessionOptions} options */
function createSession({ bytes }, options) {
  return ort.InferenceSession.create(bytes, {
    // Graph capture is not passed on to a provider that is named by a string.
    executionProviders: [{ name: "webgpu" }],
    logSeverityLevel: 3,
    ...options,
  });
}

/** @param {Tensors} feeds */
const converted = (feeds) => mapValues(feeds, (tensor) => toOrt(ort, tensor));

/** A key-value cache stays in GPU tensors, as it does in transformers.js. @type {Contender} */
export async function inPeer(work) {
  const carry = cacheAsState(work.inputs);
  const preferredOutputLocation = mapValues(carry, () => /** @type {const} */ ("gpu-buffer"));
  const session = await createSession(work, { preferredOutputLocation });
  /** @type {Record<string, ort.Tensor>} */
  let cache = {};
  return {
    async run(feeds) {
      const outputs = { ...(await session.run({ ...converted(feeds), ...cache })) };
      for (const [output, input] of Object.entries(carry)) {
        cache[input].dispose();
        cache[input] = outputs[output];
        delete outputs[output];
      }
      return mapValues(outputs, fromOrt);
    },
    reset() {
      for (const tensor of Object.values(cache)) tensor.dispose();
      cache = converted(emptyCache(work.inputs));
    },
  };
}

/** The size that the feeds give to each named dimension. @param {Work} work @param {Tensors} feeds */
function namedSizes({ inputs }, feeds) {
  const named = inputs.flatMap(({ name, shape }) =>
    (shape ?? []).flatMap((size, axis) =>
      typeof size === "string" ? [[size, feeds[name].shape[axis]]] : [],
    ),
  );
  return Object.fromEntries(named);
}

/**
 * Graph capture replays the commands of an early run. It needs fixed shapes and GPU tensors, so a
 * run here also writes the inputs and reads the outputs, as the other contenders' runs do.
 * @param {Work} work
 * @param {Tensors} example
 * @returns {ReturnType<Contender>}
 */
export async function inPeerWithCapture(work, example) {
  const session = await createSession(work, {
    enableGraphCapture: true,
    preferredOutputLocation: "gpu-buffer",
    freeDimensionOverrides: namedSizes(work, example),
  });
  const device = /** @type {GPUDevice} */ (await ort.env.webgpu.device);
  const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
  const bound = mapValues(example, ({ type, shape, data }) =>
    ort.Tensor.fromGpuBuffer(device.createBuffer({ size: data.byteLength, usage }), {
      dataType: /** @type {ort.Tensor.GpuBufferDataTypes} */ (type),
      dims: shape,
    }),
  );
  return {
    async run(feeds) {
      for (const [name, { data }] of Object.entries(feeds))
        device.queue.writeBuffer(bound[name].gpuBuffer, 0, data);
      const outputs = await session.run(bound);
      await Promise.all(Object.values(outputs).map((tensor) => tensor.getData(true)));
      return mapValues(outputs, fromOrt);
    },
    reset() {},
  };
}
