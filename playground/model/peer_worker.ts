// onnxruntime-web, which is downloaded only for a race.
import { expose } from "comlink";
import type { PlainTensor } from "fourlane";
import wasm from "onnxruntime-web/ort-wasm-simd-threaded.wasm?url";
import { env, InferenceSession, Tensor } from "onnxruntime-web/wasm";
import { timeBatches, warmUp } from "../../web/tools/timing.mjs";
import { isTensor } from "../../web/tools/values.ts";
import type { Weights } from "./files.ts";
import type { Values } from "./worker.ts";

env.wasm.wasmPaths = { wasm: new URL(wasm, location.href).href };
env.wasm.numThreads = 1;

let run: () => Promise<InferenceSession.ReturnType>;

/** Where the host has it, onnxruntime gives half floats as a Float16Array. */
function plain({ type, dims, data }: Tensor): PlainTensor {
  const view = data as Uint16Array;
  const elements =
    type === "float16" ? new Uint16Array(view.buffer, view.byteOffset, view.length) : data;
  return { type, shape: [...dims], data: elements } as PlainTensor;
}

const api = {
  /** Returns the outputs. */
  async start(model: File, weights: Weights, feeds: Values): Promise<Values> {
    const session = await InferenceSession.create(await model.arrayBuffer(), {
      externalData: [...weights].map(([path, data]) => ({ path, data })),
      logSeverityLevel: 4,
    });
    const tensors = Object.entries(feeds).map(([name, value]) => {
      if (!isTensor(value)) throw new Error("it takes only tensors as inputs");
      return [name, new Tensor(value.type as Tensor.Type, value.data, value.shape)];
    });
    // It fails on an output that is no tensor.
    const fetches = session.outputMetadata.filter((port) => port.isTensor).map(({ name }) => name);
    if (fetches.length === 0) throw new Error("it gives only tensors as outputs");
    const given = Object.fromEntries(tensors);
    run = () => session.run(given, fetches);
    const outputs = Object.entries(await run()).map(([name, tensor]) => [name, plain(tensor)]);
    await warmUp(run);
    return Object.fromEntries(outputs);
  },

  time: (): Promise<number[]> => timeBatches(run, 150),
};

export type PeerApi = typeof api;
expose(api);
