// What the examples' command lines have in common.
import { parseArgs } from "node:util";

/** @param {string} message @returns {never} */
export function quit(message) {
  console.error(message);
  process.exit(2);
}

/** A terminal would obey the control characters in a model's text. @param {string} text */
export const printable = (text) => text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, "");

/**
 * Returns the plain arguments, of which there must be at least `least`, and the options.
 * @param {string} usage
 * @param {{ least: number, epochs: number }} defaults
 */
export function readCommand(usage, { least, epochs }) {
  const help = `usage: node ${usage} [--epochs ${epochs}] [--out <file.onnx>]`;
  try {
    const { values, positionals } = parseArgs({
      allowPositionals: true,
      options: { epochs: { type: "string", default: `${epochs}` }, out: { type: "string" } },
    });
    if (positionals.length < least || !/^[1-9]\d*$/.test(values.epochs)) quit(help);
    return { words: positionals, epochs: Number(values.epochs), out: values.out };
  } catch (error) {
    quit(`${/** @type {Error} */ (error).message}\n${help}`);
  }
}
