// Reads and writes the text files of a project.

import { isUtf8 } from "node:buffer";
import {
  accessSync,
  chmodSync,
  constants,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { quoted, reasonOf } from "../../base/messages.ts";
import { Failure } from "../failure.ts";

export const unusable = (file: string, problem: string): Failure =>
  new Failure("badInput", `cannot use ${quoted(file)}: ${problem}`);

/** It keeps a byte-order mark. */
export function readText(file: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (error) {
    throw new Failure("fetchFailed", `could not read ${quoted(file)}: ${reasonOf(error)}`);
  }
  if (!isUtf8(bytes)) throw unusable(file, "it is not saved as UTF-8");
  return bytes.toString();
}

/** Every text is written before any file is replaced, so a failure leaves all of them as they were. */
export function replaceTexts(texts: ReadonlyMap<string, string>): void {
  const drafts: [draft: string, target: string][] = [];
  let target = "";
  try {
    for (const [file, text] of texts) {
      target = realpathSync(file);
      const draft = `${target}.${process.pid}`;
      accessSync(target, constants.W_OK);
      drafts.push([draft, target]);
      writeFileSync(draft, text);
      chmodSync(draft, statSync(target).mode);
    }
    for (const [draft, file] of drafts) {
      target = file;
      renameSync(draft, target);
    }
  } catch (error) {
    for (const [draft] of drafts) rmSync(draft, { force: true });
    throw new Failure("writeFailed", `could not write ${quoted(target)}: ${reasonOf(error)}`);
  }
}
