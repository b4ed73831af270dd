// npm keeps a library's own locked copy of a package, whatever the overrides say by now. Under another
// name nothing needs that copy, so the next install drops it, and until then an undo can bring it back.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { names } from "./entries.ts";
import { readText } from "./files.ts";
import { lockFiles } from "./project.ts";

const mark = "-before-fourlane";

/** The key of such a copy, or of a package inside it, up to the end of the copy's name. */
const nestedCopy = RegExp(
  `(?<=[^"]/node_modules/)(${names.join("|")})(?:${mark})?(?=(?:/[^"]*)?":)`,
  "g",
);

export const npmLockIn = (folder: string): string | undefined =>
  lockFiles.npm.map((name) => join(folder, name)).findLast(existsSync);

/** The new text of the lock file, or undefined if it needs no change. */
export function editedLock(file: string, undo: boolean): string | undefined {
  const text = readText(file);
  const edited = text.replace(nestedCopy, undo ? "$1" : `$1${mark}`);
  return edited === text ? undefined : edited;
}
