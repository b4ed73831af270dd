// Shows each stage of a setup or a build as one line, with its time and its progress.
// It imports no package, since the first stage is the one that installs them.
import { clearLine, cursorTo } from "node:readline";
import { stripVTControlCharacters } from "node:util";

const { stderr } = process;
const isTerminal = stderr.isTTY && process.env.TERM !== "dumb";

/** In milliseconds. A file or a pipe cannot redraw a line, so it gets a new one, and seldom. */
const { firstUpdate, nextUpdate } = isTerminal
  ? { firstUpdate: 0, nextUpdate: 200 }
  : { firstUpdate: 2000, nextUpdate: 30_000 };

/** @typedef {{ title: string, start: number, progress: string }} Stage */

/** A stage may start another, such as the install of its tool. The last is shown. @type {Stage[]} */
const running = [];

/** Progress quotes other programs, whose control characters would move the cursor. @param {Stage} stage */
function describe({ title, start, progress }) {
  const seconds = Math.round((Date.now() - start) / 1000);
  const text = `${title} (${seconds} s)${progress && `: ${progress}`}`;
  return stripVTControlCharacters(text).replace(/[\s\p{Cc}]+/gu, " ");
}

function eraseProgress() {
  if (!isTerminal) return;
  cursorTo(stderr, 0);
  clearLine(stderr, 0);
}

/** Prints a line that stays, above the progress of the running stage. @param {string} line */
export function printLine(line) {
  eraseProgress();
  stderr.write(`${line}\n`);
}

/** @param {Stage} stage */
function showProgress(stage) {
  eraseProgress();
  // A line that wraps could not be erased.
  const text = describe(stage).slice(0, (stderr.columns || 100) - 1);
  stderr.write(isTerminal ? text : `${text}\n`);
}

/** Says how far the running stage has come. @param {string} progress */
export function setProgress(progress) {
  const current = running.at(-1);
  if (current) current.progress = progress;
}

/**
 * Returns what `work` does. It must print through `printLine` alone.
 * @template T
 * @param {string} title
 * @param {() => Promise<T>} work
 */
export async function stage(title, work) {
  const current = { title, start: Date.now(), progress: "" };
  running.push(current);
  let timer = setTimeout(function update() {
    if (running.at(-1) === current) showProgress(current);
    timer = setTimeout(update, nextUpdate);
  }, firstUpdate);
  let outcome = "failed";
  try {
    const result = await work();
    outcome = "done";
    return result;
  } finally {
    clearTimeout(timer);
    running.splice(running.indexOf(current), 1);
    printLine(describe({ ...current, progress: outcome }));
  }
}
