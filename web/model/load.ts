import { FourlaneError } from "../base/errors.ts";
import { untilAborted } from "../io/abort.ts";
import { type FileObserver, onFilesRead, readModelFile } from "../io/model_file.ts";
import type { ModelSource, ReadOptions } from "../io/source.ts";
import { hasLimits } from "../wasm/limits.ts";
import { hasRequestedFull } from "../wasm/loader.ts";
import type { EngineName, InitOptions } from "../wasm/options.ts";
import { asksForGpu, openGpu, withPromises } from "./device.ts";
import type { DeviceModel, DeviceOptions } from "./device_model.ts";
import { importWithFiles } from "./import.ts";
import type { Model } from "./model.ts";
import { checkedLoadOptions, type ModelOptions } from "./options.ts";
import { type Claim, claimRuntime, hasRuntime } from "./shared_runtimes.ts";

/** Options for `load`. If you set a limit, the model gets an engine to itself. */
export interface LoadOptions extends ReadOptions, ModelOptions, InitOptions {
  /**
   * Which engine to use. By default, `load` starts with "lite", and moves to "full" if the model
   * needs it. It is ignored if you pass `wasm`.
   */
  engine?: EngineName | undefined;
  /** The default. For the GPU, see `DeviceLoadOptions`. */
  device?: "cpu" | undefined;
}

/** Options for `load`, where the model may run on the GPU. */
export interface DeviceLoadOptions extends Omit<LoadOptions, "device">, DeviceOptions {}

/** A site may also have deployed the full engine's files alone. */
function isReasonToTryFull(error: unknown): boolean {
  return error instanceof FourlaneError && ["unsupported", "initFailed"].includes(error.code);
}

/**
 * Loads an ONNX model. Models that you load this way share an engine, which starts while the first
 * of them downloads.
 */
export function load(source: ModelSource, options: DeviceLoadOptions): Promise<DeviceModel>;
export function load(source: ModelSource, options?: LoadOptions): Promise<Model>;
export function load(
  source: ModelSource,
  options?: LoadOptions | DeviceLoadOptions,
): Promise<Model | DeviceModel>;
export async function load(
  source: ModelSource,
  options?: LoadOptions | DeviceLoadOptions,
): Promise<Model | DeviceModel> {
  const { engine, simd, threads, wasm, maxMemoryBytes, maxLoopIterations } = options ?? {};
  const checked = checkedLoadOptions(options);
  const usesDevice = asksForGpu(options);
  const limits = { maxMemoryBytes, maxLoopIterations };
  const start = { engine, simd, threads, wasm: wasm ?? undefined, ...limits };
  const mayChoose = engine === undefined && start.wasm === undefined;
  const triesLite = mayChoose && !hasRuntime(start) && !hasRequestedFull(start);
  const first = claimRuntime(triesLite ? { ...start, engine: "lite" } : start);

  // This serves both attempts, so that nothing is downloaded twice.
  const reading = readModelFile(source, checked);
  const opening = usesDevice ? openGpu(options, checked.precision) : undefined;

  async function loadOn(claim: Claim): Promise<Model | DeviceModel> {
    try {
      const starting = untilAborted(claim.runtime, checked.signal);
      const [runtime, file, gpu] = await Promise.all([starting, reading, opening]);
      const model = await importWithFiles(runtime, file, checked, gpu);
      (options as FileObserver | undefined)?.[onFilesRead]?.(file);
      if (hasLimits(limits)) model.addDependent(runtime);
      return gpu?.modelOf(model) ?? (usesDevice ? withPromises(model) : model);
    } catch (error) {
      const movesToFull = triesLite && claim === first && isReasonToTryFull(error);
      // Later models will use the full engine, and the lite one's memory cannot shrink.
      claim.giveUp(movesToFull || hasLimits(limits));
      if (movesToFull) return loadOn(claimRuntime(start));
      throw error;
    }
  }

  return loadOn(first);
}
