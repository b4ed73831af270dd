import { existsSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { dirname, extname, join } from "node:path";
import { quoted, reasonOf } from "../base/messages.ts";
import { isTensor } from "../tools/values.ts";
import { misuse } from "./arguments.ts";
import { Failure } from "./failure.ts";
import { type Output, outputsToJson, valueToJson } from "./json.ts";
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

/** Without their endings. An output's name must not lead out of the folder, nor onto another's file. */
export function fileStems(names: string[]): string[] {
  const taken = new Set<string>();
  return names.map((name) => {
    const safe = name.replace(/[^\p{L}\p{N}_.-]|^[.-]|^$/gu, "_").slice(0, 60);
    let stem = safe;
    for (let n = 2; taken.has(stem.toLowerCase()); n++) stem = `${safe}-${n}`;
    taken.add(stem.toLowerCase());
    return stem;
  });
}

/** Returns the file of each output. */
export async function saveOutputs(outputs: readonly Output[], path: string): Promise<string[]> {
  const ending = extname(path).toLowerCase();
  if (ending === ".json") {
    await save(path, `${outputsToJson(outputs)}\n`);
    return outputs.map(() => path);
  }
  if (ending === ".npz" || (ending === ".npy" && outputs.length > 1))
    throw misuse(`${quoted(path)} cannot take ${outputs.length} output(s). Name a folder instead`);
  if (ending === ".npy" && !isTensor(outputs[0]?.value))
    throw misuse(`${quoted(path)} can take only a tensor. Name a .json file instead`);
  const stems = fileStems(outputs.map(({ port }) => port.name));
  const files = [];
  for (const [i, { port, value }] of outputs.entries()) {
    const file =
      ending === ".npy" ? path : join(path, `${stems[i]}.${isTensor(value) ? "npy" : "json"}`);
    await save(file, isTensor(value) ? writeNpy(value) : `${valueToJson(value, port.type)}\n`);
    files.push(file);
  }
  return files;
}
