// Hands the files of a model to the engine.
import { FourlaneError } from "./errors.ts";
import { filesByName, plainName, readExternalFile } from "./external_data.ts";
import { described, quoted } from "./messages.ts";
import { LoadedModel, type Model } from "./model.ts";
import type { Runtime } from "./runtime.ts";
import { asBytes, checkNotAborted, type Progress, type ReadOptions } from "./source.ts";

/** The names that the model asks for and `files` lacks are added to `missing`. */
function importModel(
  runtime: Runtime,
  model: Uint8Array,
  files: ReadonlyMap<string, Uint8Array>,
  missing?: Set<string>,
): Model {
  runtime.checkAlive();
  const steady = (bytes: Uint8Array): Uint8Array => (runtime.holds(bytes) ? bytes.slice() : bytes);
  const contents = [model, ...files.values()].map(steady);
  const numbers = new Map([...files.keys()].map((name, i) => [name, i + 1]));
  const address = runtime.wasm.loadModel({
    find(name) {
      const number = numbers.get(plainName(name));
      if (number === undefined) missing?.add(plainName(name));
      return number ?? 0;
    },
    size: (file) => (contents[file] as Uint8Array).length,
    read(file, offset, count, to) {
      const part = (contents[file] as Uint8Array).subarray(offset, offset + count);
      new Uint8Array(runtime.words.buffer, to, count).set(part);
    },
  });
  return new LoadedModel(runtime, runtime.check(address));
}

export function importSync(runtime: Runtime, model: unknown, externalData: unknown): Model {
  const required = (source: unknown, what: string): Uint8Array => {
    const bytes = asBytes(source);
    if (bytes !== undefined) return bytes;
    throw new FourlaneError(
      "badModel",
      `loadSync takes the bytes of ${what}, but got ${described(source)}`,
    );
  };
  const files = new Map<string, Uint8Array>();
  for (const [name, file] of filesByName(externalData))
    files.set(name, required(file, quoted(name)));
  return importModel(runtime, required(model, "a model"), files);
}

/** Imports `model`, which came from `source`, after reading any files that it names. */
export async function importWithFiles(
  runtime: Runtime,
  model: Uint8Array,
  source: unknown,
  { signal, onProgress, externalData }: ReadOptions,
): Promise<Model> {
  checkNotAborted(signal);
  const files = new Map<string, Uint8Array>();
  const missing = new Set<string>();
  try {
    return importModel(runtime, model, files, missing);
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
  return importModel(runtime, model, files);
}
