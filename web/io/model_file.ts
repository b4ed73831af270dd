// A model's own file, together with what is needed to find its weights.

import type { FetcherFor } from "./cache_hooks.ts";
import { readContents } from "./contents.ts";
import { absolute, isNodePath, isPlace } from "./location.ts";
import type { Contents } from "./pieces.ts";
import { type ReadOptions, reach } from "./source.ts";

export interface ModelFile {
  readonly contents: Contents;
  /** The path or the absolute URL that was asked for, or "" if there is none. */
  readonly asked: string;
  /** The same after any redirects. */
  readonly found: string;
  /** The files of weights that have been read so far, by name. */
  readonly weights: Map<string, Contents>;
  /** The cache's, if the files go through it. */
  readonly fetcherFor: FetcherFor | undefined;
}

/** The key of an option of `load` that is not public: a function that is given what was read. */
export const onFilesRead = Symbol.for("fourlane.onFilesRead");

export interface FileObserver {
  [onFilesRead]?(file: ModelFile): void;
}

/** The caller must pass the result to `closeFiles`. */
export async function readModelFile(
  source: unknown,
  options: ReadOptions,
  fetcherFor?: FetcherFor,
): Promise<ModelFile> {
  const given = isPlace(source) ? String(source) : "";
  // In that form a URL has a slash after its host, so that no name can become the host.
  const asked = given && !isNodePath(given) ? absolute(given) : given;
  const opened = await reach(source, options.signal, fetcherFor?.(""));
  const contents = await readContents(opened, options);
  const found = (opened as Partial<Response>).url || asked;
  return { contents, asked: asked || found, found, weights: new Map(), fetcherFor };
}

export function closeFiles({ contents, weights }: ModelFile): void {
  for (const file of [contents, ...weights.values()]) file.close?.();
}
