// The files that a model keeps its weights in: given by the caller, or found beside the model.

import { FourlaneError } from "../base/errors.ts";
import { described, quoted, tagOf } from "../base/messages.ts";
import { findBeside } from "./beside.ts";
import { type BodyOptions, readContents } from "./contents.ts";
import type { ModelFile } from "./model_file.ts";
import { type Contents, copyFrom } from "./pieces.ts";
import { type ModelSource, reach } from "./source.ts";

/**
 * The files in which a model keeps its weights, each under the name that the model has for it. Pass
 * an object, a `Map`, or a list of `{ path, data }` as in onnxruntime.
 */
export type ExternalData<Source = ModelSource> =
  | Readonly<Record<string, Source>>
  | ReadonlyMap<string, Source>
  | readonly { readonly path: string; readonly data: Source }[];

/** Exporters write "weights.bin" and "./weights.bin" for the same file. */
export function plainName(name: string): string {
  return name.replaceAll("\\", "/").replace(/^(\.\/)+/, "");
}

export function filesByName(given: unknown): Map<string, unknown> {
  const entries: unknown[][] = Array.isArray(given)
    ? given.map((file) => [file?.path, file?.data])
    : tagOf(given) === "Map"
      ? [...(given as Map<unknown, unknown>)]
      : tagOf(given ?? {}) === "Object"
        ? Object.entries(given ?? {})
        : [[]];
  return new Map(
    entries.map(([name, file]) => {
      if (typeof name === "string") return [plainName(name), file];
      const forms = "a record of files by name, a Map, or a list of { path, data }";
      throw new FourlaneError(
        "badInput",
        `externalData must be ${forms}, but is ${described(given)}`,
      );
    }),
  );
}

/** Enough to tell a model from its weights. */
const headOf = (file: Contents): string =>
  copyFrom(file, 0, new Uint8Array(Math.min(file.length, 4096))).join();

/** Reads a file in which `model` keeps weights, and adds it to `model.weights`. */
export async function readExternalFile(
  name: string,
  given: ReadonlyMap<string, unknown>,
  model: ModelFile,
  options: BodyOptions,
): Promise<Contents> {
  const subject = `the model keeps weights in the file ${quoted(name)}`;
  try {
    const source = given.get(name) ?? (await findBeside(model, name, options.signal));
    if (source === undefined) {
      throw new FourlaneError("badModel", `${subject}, which must be given as externalData`);
    }
    const reached = await reach(source, options.signal, model.fetcherFor?.(name));
    const file = await readContents(reached, options, `externalData ${quoted(name)}`);
    model.weights.set(name, file);
    // A server that picks the file by the query answers every name with the model.
    const isModel =
      file.length === model.contents.length && headOf(file) === headOf(model.contents);
    if (isModel && !given.has(name) && !model.asked.includes(name))
      throw new FourlaneError("badModel", `${subject}, but the model itself came in its place`);
    return file;
  } catch (error) {
    if (!(error instanceof FourlaneError) || error.code !== "fetchFailed") throw error;
    throw new FourlaneError(error.code, `${subject}, and ${error.message}`, { cause: error.cause });
  }
}
