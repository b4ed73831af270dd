// Makes graphs of a model's files, which it reads piece by piece.

import { Graph } from "../../graph/graph.ts";
import { readExternalFile } from "../../io/external_data.ts";
import type { ModelFile } from "../../io/model_file.ts";
import { madeFrom, offerFiles } from "../../wasm/files.ts";
import type { Runtime } from "../../wasm/runtime.ts";

function importGraph(runtime: Runtime, file: ModelFile, missing?: Map<string, number>): Graph {
  const files = offerFiles(runtime, file.contents, file.weights, missing);
  return madeFrom(files, () => new Graph(runtime, files));
}

/** Adds to `file` the files of weights that it lacks. */
export async function graphOf(runtime: Runtime, file: ModelFile): Promise<Graph> {
  const missing = new Map<string, number>();
  try {
    return importGraph(runtime, file, missing);
  } catch (error) {
    if (missing.size === 0) throw error;
  }
  for (const [name, leastSize] of missing)
    await readExternalFile(name, new Map(), file, { leastSize });
  return importGraph(runtime, file);
}
