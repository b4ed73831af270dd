// The files that a model keeps its weights in: given by the caller, or found beside the model.

import { FourlaneError } from "../base/errors.ts";
import { described, quoted, tagOf } from "../base/messages.ts";
import { absolute, isLocation, isNodePath, localFile } from "./location.ts";
import { leadsElsewhere } from "./node_files.ts";
import { type ModelSource, type ReadOptions, readSource } from "./source.ts";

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

/** The engine has checked that `name` stays inside the model's folder. */
async function beside(model: unknown, name: string): Promise<string | undefined> {
  if (!isLocation(model)) return undefined;
  const given = tagOf(model) === "Response" ? (model as Response).url : String(model);
  if (given === "" || /^(data|blob):/i.test(given)) return undefined;
  // In that form a URL has a slash after its host, so that no name can become the host.
  const place = isNodePath(given) ? given : absolute(given);
  const folder = isNodePath(place)
    ? place.replace(/[^/\\]*$/, "") || "./"
    : place.replace(/[?#].*/s, "").replace(/[^/]*$/, "");
  const parts = name.replace(/\p{Cs}/gu, "\ufffd").split("/");
  const file = folder + (isNodePath(place) ? name : parts.map(encodeURIComponent).join("/"));
  const [weights, own, around] = [file, place, folder].map(localFile);
  if (weights && own && around && (await leadsElsewhere(weights, own, around))) {
    const problem = `${quoted(name)} is a link out of it, or no plain file`;
    throw new FourlaneError(
      "badModel",
      `external data must lie in the model's folder, but ${problem}. If you trust it, give it as externalData`,
    );
  }
  return file;
}

/** Reads a file of weights. `model` is where the model itself came from. */
export async function readExternalFile(
  name: string,
  given: ReadonlyMap<string, unknown>,
  model: unknown,
  options: ReadOptions,
): Promise<Uint8Array> {
  const source = given.get(name) ?? (await beside(model, name));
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
