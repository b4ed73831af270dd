// Runs the commands of a stage, and keeps what they print in a log.
import { appendFileSync, mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { Failure } from "./failure.mjs";
import { cache } from "./paths.mjs";
import { attempt } from "./process.mjs";
import { printLine, setProgress } from "./stage.mjs";

const linesOnFailure = 20;
const week = 7 * 24 * 60 * 60 * 1000;

/** In the cache, because npm deletes the checkout of an install from git, even if it fails. */
function startLog() {
  const folder = join(cache, "logs");
  mkdirSync(folder, { recursive: true });
  for (const name of readdirSync(folder)) {
    const old = statSync(join(folder, name), { throwIfNoEntry: false });
    if (old && Date.now() - old.mtimeMs > week) rmSync(join(folder, name), { force: true });
  }
  return join(folder, `${new Date().toISOString().replaceAll(":", "-")}-${process.pid}.log`);
}

/** One for all the commands of this process. @type {string | undefined} */
let logFile;

/** @param {string} line */
function log(line) {
  logFile ??= startLog();
  appendFileSync(logFile, `${line}\n`);
}

/**
 * @typedef {object} Reading What the lines of a program's output mean.
 * @property {(line: string) => string | undefined} [progressOf] By default, the line itself.
 * @property {(line: string) => boolean} [isDiagnostic] These lines are shown too. By default, none.
 */

/**
 * Runs a command within a stage. If it fails, the error names the log, and quotes the end of the
 * output unless the command's diagnostics have been shown.
 * @param {string[]} command
 * @param {import("./process.mjs").Options & Reading} [options]
 */
export async function runLogged(command, options = {}) {
  const { cwd, env, progressOf = (line) => line.trim(), isDiagnostic = () => false } = options;
  let hasDiagnostics = false;
  /** @param {string} line */
  function onLine(line) {
    log(line);
    const progress = progressOf(line);
    if (progress) setProgress(progress);
    if (!isDiagnostic(line)) return;
    hasDiagnostics = true;
    printLine(line);
  }
  log(`$ ${command.join(" ")}`);
  const { ok, output } = await attempt(command, { cwd, env, onLine });
  if (ok) return;
  const lines = hasDiagnostics ? [] : output.split(/[\r\n]+/).filter(Boolean);
  const message = [
    `this command failed: ${command.join(" ")}`,
    ...lines.slice(-linesOnFailure),
    `The whole output is in ${logFile}`,
  ];
  throw new Failure(message.join("\n"));
}
