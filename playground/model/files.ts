// Which of the user's files is the model, and which hold its weights.
import { quoted, quotedList } from "../../web/base/messages.ts";

/** The files of weights that have been given, by the model's names for them. */
export type Weights = ReadonlyMap<string, File>;

export const isPicture = ({ type }: File): boolean => type.startsWith("image/");
export const isNamedOnnx = ({ name }: File): boolean => /\.onnx$/i.test(name);

/** A browser does not tell a file's folder, so the model's name for it is matched by its end. */
const endOf = (path: string): string | undefined => path.split(/[/\\]/).at(-1);

/** Those of `files` that the model asks for in `paths`. */
export function weightsAmong(files: readonly File[], paths: readonly string[]): Weights {
  const weights = new Map<string, File>();
  for (const file of files) {
    const matches = paths.filter((path) => endOf(path) === file.name);
    if (new Set(matches.map((path) => path.replace(/^\.\//, ""))).size > 1)
      throw new Error(`a page cannot tell which of ${quotedList(matches)} is ${quoted(file.name)}`);
    for (const path of matches) weights.set(path, file);
  }
  return weights;
}

export function modelAmong(files: readonly File[]): File {
  const models = files.filter(isNamedOnnx);
  if (models.length > 1) throw new Error(`these are ${models.length} models. Choose one of them`);
  return models[0] ?? (files[0] as File);
}
