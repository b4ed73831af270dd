// A model's own file, together with what is needed to find its weights.

import { readContents } from "./contents.ts";
import { absolute, isNodePath, isPlace } from "./location.ts";
import { open, type ReadOptions } from "./source.ts";

export interface ModelFile {
  readonly bytes: Uint8Array;
  /** The path or the absolute URL that was asked for, or "" if there is none. */
  readonly asked: string;
  /** The same after any redirects. */
  readonly found: string;
  /** The files of weights that have been read so far, by name. */
  readonly weights: Map<string, Uint8Array>;
}

/** The key of an option of `load` that is not public: a function that is given what was read. */
export const onFilesRead = Symbol.for("fourlane.onFilesRead");

export interface FileObserver {
  [onFilesRead]?(file: ModelFile): void;
}

export async function readModelFile(source: unknown, options: ReadOptions): Promise<ModelFile> {
  const given = isPlace(source) ? String(source) : "";
  // In that form a URL has a slash after its host, so that no name can become the host.
  const asked = given && !isNodePath(given) ? absolute(given) : given;
  const opened = isPlace(source) ? await open(source, options.signal) : source;
  const bytes = await readContents(opened, options);
  const found = (opened as Partial<Response>).url || asked;
  return { bytes, asked: asked || found, found, weights: new Map() };
}
