import { quoted } from "../base/messages.ts";
import { untilAborted } from "../io/abort.ts";
import { filesByName } from "../io/external_data.ts";
import { absolute, isPlace } from "../io/location.ts";
import type { ModelSource, Progress } from "../io/source.ts";
import type { LoadOptions } from "../model/load.ts";
import { checkedLoadOptions } from "../model/options.ts";
import type { InitOptions } from "../wasm/options.ts";
import { Channel } from "./channel.ts";
import { modelOn, type Ports, type WorkerModel } from "./model.ts";
import { ownFile, type SentFile } from "./protocol.ts";
import { staysHere, toSentFile } from "./sending.ts";

/** Options for loading a model in a worker. */
export interface WorkerLoadOptions extends Omit<LoadOptions, "device"> {
  /**
   * The engine's wasm file, or where to get it. Pass this only if the package cannot find its own.
   */
  wasm?: Exclude<InitOptions["wasm"], Response>;
  /**
   * Where the model runs. The GPU is the worker's own `navigator.gpu`. A worker in Node has none, so
   * there "webgpu" throws `noDevice`, and "auto" takes the CPU.
   */
  device?: "cpu" | "webgpu" | "auto" | undefined;
}

/** Loads an ONNX model in a worker of its own, so that its runs do not block your thread. */
export async function load<Results = unknown>(
  source: ModelSource,
  options?: WorkerLoadOptions,
): Promise<WorkerModel<Results>> {
  const {
    signal,
    onProgress: report,
    externalData: given,
    ...modelOptions
  } = checkedLoadOptions(options);
  const { device, gpu } = Object(options);
  if (device && gpu) staysHere("the option gpu");
  // A response is read here first, and the worker then counts its bytes once more.
  let reported = -1;
  const onProgress = (progress: Progress): void => {
    if (progress.loaded < reported) return;
    reported = progress.loaded;
    report?.(progress);
  };
  const model = await toSentFile(source, { signal, onProgress });
  const files = new Map<string, SentFile>();
  for (const [name, file] of filesByName(given))
    files.set(name, await toSentFile(file, { signal }, `externalData ${quoted(name)}`));
  files.set(ownFile, model);
  const { engine, threads, simd, wasm, maxMemoryBytes, maxLoopIterations } = options ?? {};
  const limits = { maxMemoryBytes, maxLoopIterations };
  const start = { engine, threads, simd, wasm: isPlace(wasm) ? absolute(wasm) : wasm, ...limits };
  const channel = new Channel({
    method: "load",
    files,
    checksums: new Map(),
    engine: { ...start, ...modelOptions, device },
  });
  try {
    const ports = await untilAborted(channel.start(onProgress), signal);
    return modelOn(channel, ports as Ports) as WorkerModel<Results>;
  } catch (error) {
    channel.dispose();
    throw error;
  }
}
