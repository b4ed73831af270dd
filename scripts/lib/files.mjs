import { existsSync } from "node:fs";
import { join } from "node:path";
import { root } from "./paths.mjs";
import { capture } from "./process.mjs";

/**
 * The files that git does not ignore, committed or not, relative to the root.
 * @param {string[]} patterns
 */
export async function projectFiles(...patterns) {
  const list = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"];
  const files = (await capture([...list, ...patterns])).split("\0");
  return files.filter((file) => file && existsSync(join(root, file)));
}

export const cppFiles = () => projectFiles("*.cpp", "*.h");
