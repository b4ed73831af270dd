// Hands the files of a model to the engine.

import { asBytes } from "../base/bytes.ts";
import { FourlaneError } from "../base/errors.ts";
import { described, quoted } from "../base/messages.ts";
import { checkNotAborted } from "../io/abort.ts";
import { filesByName, readExternalFile } from "../io/external_data.ts";
import type { Progress, ReadOptions } from "../io/source.ts";
import type { ModelFiles } from "../wasm/exports.ts";
import { offerFiles } from "../wasm/files.ts";
import type { Runtime } from "../wasm/runtime.ts";
import { LoadedModel } from "./loaded_model.ts";
import type { Model } from "./model.ts";

function importModel(runtime: Runtime, files: ModelFiles): LoadedModel {
  return new LoadedModel(
    runtime,
    runtime.checkWithRoom(() => runtime.wasm.loadModel(files)),
  );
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

export function importSync(runtime: Runtime, model: unknown, externalData: unknown): Model {
  return importModel(runtime, offerBytes(runtime, "loadSync", model, externalData));
}

/**
 * Imports `model`, which came from `source`, after reading the files that it names into `files`,
 * unless an earlier attempt has left them there.
 */
export async function importWithFiles(
  runtime: Runtime,
  model: Uint8Array,
  source: unknown,
  { signal, onProgress, externalData }: ReadOptions,
  files = new Map<string, Uint8Array>(),
): Promise<LoadedModel> {
  checkNotAborted(signal);
  const missing = new Set<string>();
  try {
    return importModel(runtime, offerFiles(runtime, model, files, missing));
  } catch (error) {
    if (missing.size === 0) throw error;
  }
  const given = filesByName(externalData);
  let done = model.length;
  for (const name of missing) {
    const isLast = files.size + 1 === missing.size;
    const report = ({ loaded, total }: Progress): void =>
      onProgress?.({
        loaded: done + loaded,
        total: isLast && total !== null ? done + total : null,
      });
    const bytes = await readExternalFile(name, given, source, { signal, onProgress: report });
    files.set(name, bytes);
    done += bytes.length;
  }
  checkNotAborted(signal);
  return importModel(runtime, offerFiles(runtime, model, files));
}
