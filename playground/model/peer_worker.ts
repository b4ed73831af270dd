// onnxruntime-web, which is downloaded only for a race.
import { expose } from "comlink";
import type { PlainTensor } from "fourlane";
import wasm from "onnxruntime-web/ort-wasm-simd-threaded.wasm?url";
import { env, InferenceSession, Tensor } from "onnxruntime-web/wasm";
import { timeRuns, warmUp } from "../../web/tools/timing.mjs";
import type { Tensors } from "./worker.ts";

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
  async start(
    model: File,
    weights: { path: string; data: File }[],
    feeds: Tensors,
  ): Promise<Tensors> {
    const session = await InferenceSession.create(await model.arrayBuffer(), {
      externalData: weights,
      logSeverityLevel: 4,
    });
    const tensors = Object.entries(feeds).map(([name, { type, data, shape }]) => [
      name,
      new Tensor(type as Tensor.Type, data, shape),
    ]);
    const given = Object.fromEntries(tensors);
    run = () => session.run(given);
    const outputs = Object.entries(await run()).map(([name, tensor]) => [name, plain(tensor)]);
    await warmUp(run);
    return Object.fromEntries(outputs);
  },

  time: (): Promise<number[]> => timeRuns(run, { milliseconds: 150 }),
};

export type PeerApi = typeof api;
expose(api);
