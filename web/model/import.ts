// Hands the files of a model to the engine.

import { asBytes } from "../base/bytes.ts";
import { FourlaneError } from "../base/errors.ts";
import { described, quoted } from "../base/messages.ts";
import { checkNotAborted } from "../io/abort.ts";
import { filesByName, readExternalFile } from "../io/external_data.ts";
import type { ModelFile } from "../io/model_file.ts";
import type { Progress, ReadOptions } from "../io/source.ts";
import type { ModelFiles } from "../wasm/exports.ts";
import { madeFrom, type OfferedFiles, offerFiles } from "../wasm/files.ts";
import type { Runtime } from "../wasm/runtime.ts";
import type { OpenGpu } from "./device.ts";
import { LoadedModel } from "./loaded_model.ts";
import type { Model } from "./model.ts";
import { type ModelOptions, precisions } from "./options.ts";

function importModel(
  runtime: Runtime,
  files: OfferedFiles,
  { precision = "default", lastPosition = [], adapter, adapterAlpha }: ModelOptions,
  gpu?: OpenGpu,
): LoadedModel {
  const call = (): number =>
    (adapter ? runtime.full.loadAdapted : runtime.wasm.loadModel)(
      files,
      precisions.indexOf(precision),
      lastPosition,
      gpu?.newHost(runtime),
      adapter && offerFiles(runtime, adapter as Uint8Array),
      adapterAlpha,
    );
  return madeFrom(files, () => new LoadedModel(runtime, runtime.checkWithRoom(call)));
}

/** For `method`, which cannot wait, and so takes only bytes. */
export function offerBytes(
  runtime: Runtime,
  method: string,
  model: unknown,
  externalData: unknown,
): ModelFiles {
  const required = (source: unknown, what: string): Uint8Array => {
    const bytes = asBytes(source);
    if (bytes !== undefined) return bytes;
    throw new FourlaneError(
      "badModel",
      `${method} takes the bytes of ${what}, but got ${described(source)}`,
    );
  };
  const files = new Map<string, Uint8Array>();
  for (const [name, file] of filesByName(externalData))
    files.set(name, required(file, quoted(name)));
  return offerFiles(runtime, required(model, "a model"), files);
}

export function importSync(
  runtime: Runtime,
  model: unknown,
  externalData: unknown,
  options: ModelOptions,
): Model {
  return importModel(runtime, offerBytes(runtime, "loadSync", model, externalData), options);
}

/** Imports a model after reading its weights, unless an earlier attempt has left them in `file`. */
export async function importWithFiles(
  runtime: Runtime,
  file: ModelFile,
  { signal, onProgress, externalData, ...options }: ReadOptions & ModelOptions,
  gpu?: OpenGpu,
): Promise<LoadedModel> {
  const { contents: model, weights: files } = file;
  checkNotAborted(signal);
  const missing = new Map<string, number>();
  try {
    return importModel(runtime, offerFiles(runtime, model, files, missing), options, gpu);
  } catch (error) {
    if (missing.size === 0) throw error;
  }
  const given = filesByName(externalData);
  let done = model.length;
  for (const [name, leastSize] of missing) {
    const isLast = files.size + 1 === missing.size;
    const report = ({ loaded, total }: Progress): void =>
      onProgress?.({
        loaded: done + loaded,
        total: isLast && total !== null ? done + total : null,
      });
    const weights = await readExternalFile(name, given, file, {
      signal,
      onProgress: report,
      leastSize,
    });
    done += weights.length;
  }
  checkNotAborted(signal);
  return importModel(runtime, offerFiles(runtime, model, files), options, gpu);
}
