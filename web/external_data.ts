// The files that a model keeps its weights in: given by the caller, or found beside the model.
import { FourlaneError } from "./errors.ts";
import { described, quoted, tagOf } from "./messages.ts";
import {
  isLocation,
  isNodePath,
  type ModelSource,
  type ReadOptions,
  readSource,
} from "./source.ts";

/** Files by the names that the model has for them, as a record, a map or onnxruntime's list. */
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

/** The engine has checked that `name` stays inside the model's folder. */
function beside(model: unknown, name: string): string | undefined {
  if (!isLocation(model)) return undefined;
  const place = tagOf(model) === "Response" ? (model as Response).url : String(model);
  if (place === "" || /^(data|blob):/i.test(place)) return undefined;
  if (isNodePath(place)) return place.replace(/[^/\\]*$/, "") + name;
  const folder = place.replace(/[?#].*/s, "").replace(/[^/]*$/, "");
  return folder + name.split("/").map(encodeURIComponent).join("/");
}

/** Reads a file of weights. `model` is where the model itself came from. */
export async function readExternalFile(
  name: string,
  given: ReadonlyMap<string, unknown>,
  model: unknown,
  options: ReadOptions,
): Promise<Uint8Array> {
  const source = given.get(name) ?? beside(model, name);
  const subject = `the model keeps weights in the file ${quoted(name)}`;
  if (source === undefined) {
    throw new FourlaneError("badModel", `${subject}, which must be given as externalData`);
  }
  try {
    return await readSource(source, options, `externalData ${quoted(name)}`);
  } catch (error) {
    if (!(error instanceof FourlaneError) || error.code !== "fetchFailed") throw error;
    throw new FourlaneError(error.code, `${subject}, and ${error.message}`, { cause: error.cause });
  }
}
