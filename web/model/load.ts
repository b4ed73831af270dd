import { FourlaneError } from "../base/errors.ts";
import { untilAborted } from "../io/abort.ts";
import { type FetcherFor, type InnerLoad, outerFetchers } from "../io/cache_hooks.ts";
import { closeFiles, type FileObserver, onFilesRead, readModelFile } from "../io/model_file.ts";
import type { ModelSource, ReadOptions } from "../io/source.ts";
import { hasLimits } from "../wasm/limits.ts";
import { hasRequestedFull } from "../wasm/loader.ts";
import type { EngineName, InitOptions } from "../wasm/options.ts";
import { withCache } from "./cache.ts";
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
 * of them downloads. In TypeScript, `Results` names results that are not tensors of numbers.
 */
export function load<Results = unknown>(
  source: ModelSource,
  options: DeviceLoadOptions,
): Promise<DeviceModel<Results>>;
export function load<Results = unknown>(
  source: ModelSource,
  options?: LoadOptions,
): Promise<Model<Results>>;
export function load<Results = unknown>(
  source: ModelSource,
  options?: LoadOptions | DeviceLoadOptions,
): Promise<Model<Results> | DeviceModel<Results>>;
export async function load(
  source: ModelSource,
  options?: LoadOptions | DeviceLoadOptions,
): Promise<Model | DeviceModel> {
  const checked = checkedLoadOptions(options);
  const outer = (options as InnerLoad | undefined)?.[outerFetchers];
  // The outer load keeps the model's files, which leaves only the engine to this one.
  return withCache(outer ? undefined : source, checked, (fetcherFor = outer) =>
    loadOnce(source, options, checked, fetcherFor),
  );
}

async function loadOnce(
  source: ModelSource,
  options: LoadOptions | DeviceLoadOptions | undefined,
  checked: ReadOptions & ModelOptions,
  fetcherFor: FetcherFor | undefined,
): Promise<Model | DeviceModel> {
  const { engine, simd, threads, wasm, maxMemoryBytes, maxLoopIterations } = options ?? {};
  const usesDevice = asksForGpu(options);
  const limits = { maxMemoryBytes, maxLoopIterations };
  const start = { engine, simd, threads, wasm: wasm ?? undefined, ...limits };
  const mayChoose = engine === undefined && start.wasm === undefined;
  const triesLite = mayChoose && !checked.adapter && !hasRuntime(start) && !hasRequestedFull(start);
  const first = claimRuntime(triesLite ? { ...start, engine: "lite" } : start);

  // This serves both attempts, so that nothing is downloaded twice.
  const reading = readModelFile(source, checked, fetcherFor);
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

  try {
    return await loadOn(first);
  } finally {
    // If the engine failed to start, the file may still be on its way.
    reading.then(closeFiles).catch(() => {});
  }
}
