// Reads what the scripts of scripts/hub leave beside a model.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";

export const readJson = (folder, file, revive) =>
  JSON.parse(readFileSync(join(folder, file), "utf8"), revive);

export function readTask(folder) {
  return readJson(folder, "task.json", (_, value) => {
    if (value?.type === "float32") return { ...value, data: Float32Array.from(value.data) };
    if (value?.type === "int64") return { ...value, data: BigInt64Array.from(value.data, BigInt) };
    return value;
  });
}

export const readTokenizer = (folder) =>
  new Tokenizer(readJson(folder, "tokenizer.json"), readJson(folder, "tokenizer_config.json"));
