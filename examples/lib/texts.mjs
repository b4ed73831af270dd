// Reads labelled texts from a folder that has a file for each class.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { quit } from "./command.mjs";

/** @typedef {{ text: string, label: number }} Text */

/** Lines of "%" separate the texts, as in fortune's files. Without those, each line is a text. @param {string} path */
function textsIn(path) {
  const contents = readFileSync(path, "utf8");
  const texts = contents.split(/^%$/m.test(contents) ? /^%$/m : "\n");
  return [...new Set(texts.map((text) => text.trim()))].filter(Boolean);
}

/** @param {string} folder */
function textFiles(folder) {
  const files = readdirSync(folder, { withFileTypes: true }).filter((entry) => entry.isFile());
  const names = files.map(({ name }) => name).sort();
  return names.filter((name) => !readFileSync(join(folder, name)).includes(0));
}

/**
 * Holds out every fifth text of each class.
 * @param {string} folder
 * @param {string[]} files If there are none, all the folder's text files.
 */
export function readTexts(folder, files) {
  try {
    const classes = files.length > 0 ? files : textFiles(folder);
    /** @type {{ train: Text[], test: Text[] }} */
    const parts = { train: [], test: [] };
    for (const [label, file] of classes.entries()) {
      for (const [i, text] of textsIn(join(folder, file)).entries()) {
        parts[i % 5 === 4 ? "test" : "train"].push({ text, label });
      }
    }
    if (new Set(parts.test.map(({ label }) => label)).size >= 2) return { classes, ...parts };
    throw new Error(`${folder} lacks two classes of five texts or more`);
  } catch (error) {
    quit(
      `Could not read the texts: ${/** @type {Error} */ (error).message}\n` +
        "Name a folder with a file for each class, and a text on each line. Or, on Debian:\n" +
        "apt install fortunes, and name /usr/share/games/fortunes education food law love sports",
    );
  }
}

/** The accuracy of always naming the commonest class. @param {Text[]} texts */
export function baseline(texts) {
  /** @type {number[]} */
  const counts = [];
  for (const { label } of texts) counts[label] = (counts[label] ?? 0) + 1;
  return `${((100 * Math.max(...Object.values(counts))) / texts.length).toFixed(2)}%`;
}
