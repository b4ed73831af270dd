// Loads the model of a session, on the caller's thread or in the proxy's worker.

import { FourlaneError } from "../base/errors.ts";
import { type FetcherFor, outerFetchers } from "../io/cache_hooks.ts";
import type { ExternalData } from "../io/external_data.ts";
import type { ModelSource } from "../io/source.ts";
import type { DeviceModel, DeviceOptions } from "../model/device_model.ts";
import { type LoadOptions, load } from "../model/load.ts";
import type { Model } from "../model/model.ts";
import type { Env } from "./env.ts";

export interface LoadSettings {
  build: Env["fourlane"];
  threads: number | "auto";
  externalData: ExternalData | undefined;
  onGpu: DeviceOptions | undefined;
}

/** Sessions on the caller's own build all share the engine of the first, whatever is set later. */
let ownBuild: LoadOptions | undefined;

export async function loadModel(
  source: ModelSource,
  { build, threads, externalData, onGpu }: LoadSettings,
  fetcherFor?: FetcherFor,
): Promise<Model | DeviceModel> {
  const options = { externalData, ...onGpu, [outerFetchers]: fetcherFor };
  if (build.wasm === undefined && build.simd === undefined)
    return load(source, { engine: build.engine, threads, ...options });
  ownBuild ??= { ...build, threads };
  try {
    return await load(source, { ...ownBuild, ...options });
  } catch (error) {
    if (error instanceof FourlaneError && error.code === "initFailed") ownBuild = undefined;
    throw error;
  }
}
