import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, extname, join } from "node:path";
import { quoted, reasonOf } from "../base/messages.ts";
import type { Tensor as PlainTensor } from "../base/tensor.ts";
import { misuse } from "./arguments.ts";
import { Failure } from "./failure.ts";
import { tensorsToJson } from "./json.ts";
import { writeNpy } from "./npy.ts";

/** Node's recursive mkdir never ends where a folder takes no entries. */
async function makeFolder(path: string): Promise<void> {
  if (existsSync(path) || dirname(path) === path) return;
  await makeFolder(dirname(path));
  await mkdir(path).catch((error) => {
    if (error.code !== "EEXIST") throw error;
  });
}

export async function save(path: string, contents: string | Buffer): Promise<void> {
  try {
    await makeFolder(dirname(path));
    await writeFile(path, contents);
  } catch (error) {
    throw new Failure("writeFailed", `could not write ${quoted(path)}: ${reasonOf(error)}`);
  }
}

/** An output's name must not lead out of the folder, nor onto another's file. */
export function fileNames(names: string[]): string[] {
  const taken = new Set<string>();
  return names.map((name) => {
    const stem = name.replace(/[^\p{L}\p{N}_.-]|^[.-]|^$/gu, "_").slice(0, 60);
    let file = `${stem}.npy`;
    for (let n = 2; taken.has(file.toLowerCase()); n++) file = `${stem}-${n}.npy`;
    taken.add(file.toLowerCase());
    return file;
  });
}

/** Returns the file of each output. */
export async function saveOutputs(
  outputs: Record<string, PlainTensor>,
  path: string,
): Promise<string[]> {
  const tensors = Object.values(outputs);
  const ending = extname(path).toLowerCase();
  if (ending === ".json") {
    await save(path, `${tensorsToJson(outputs)}\n`);
    return tensors.map(() => path);
  }
  if (ending === ".npz" || (ending === ".npy" && tensors.length > 1))
    throw misuse(`${quoted(path)} cannot take ${tensors.length} output(s). Name a folder instead`);
  const files =
    ending === ".npy" ? [path] : fileNames(Object.keys(outputs)).map((file) => join(path, file));
  for (const [i, tensor] of tensors.entries()) await save(files[i] as string, writeNpy(tensor));
  return files;
}
