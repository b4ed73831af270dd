// Finds and runs programs, never through a shell.
import { spawn } from "node:child_process";
import { accessSync, constants, statSync } from "node:fs";
import { basename, delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { Failure } from "./failure.mjs";
import { root } from "./paths.mjs";

/** @typedef {{ cwd?: string, env?: NodeJS.ProcessEnv }} Options `env` adds to this process's. */

/** @param {string} path */
function isProgram(path) {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/**
 * The first of `names` that is a program on PATH, or at that full path.
 * @param {string[]} names
 */
export function which(...names) {
  const folders = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  return names
    .flatMap((name) => (name.includes("/") ? name : folders.map((folder) => join(folder, name))))
    .find(isProgram);
}

/**
 * An `env` whose PATH starts with `folders`.
 * @param {string[]} folders
 */
export function onPath(...folders) {
  return { PATH: [...folders, process.env.PATH].join(delimiter) };
}

/**
 * Runs a program to its end, whatever its status. Its output is shown, or else returned.
 * `onLine` gets each line of a returned output as it is printed.
 * @param {string[]} command
 * @param {Options & { show?: boolean, onLine?: (line: string) => void }} [options]
 * @returns {Promise<{ ok: boolean, stdout: string, output: string }>}
 */
export function attempt([program, ...args], { cwd = root, env, show = false, onLine } = {}) {
  return new Promise((resolve) => {
    const stream = show ? "inherit" : "pipe";
    const child = spawn(program, args, {
      cwd,
      env: { ...process.env, ...env },
      stdio: ["ignore", stream, stream],
    });
    let stdout = "";
    let output = "";
    child.stdout?.setEncoding("utf8").on("data", (text) => {
      stdout += text;
      output += text;
    });
    child.stderr?.setEncoding("utf8").on("data", (text) => {
      output += text;
    });
    for (const input of [child.stdout, child.stderr]) {
      if (input && onLine) createInterface({ input, crlfDelay: Infinity }).on("line", onLine);
    }
    child.on("error", (error) => resolve({ ok: false, stdout, output: error.message }));
    child.on("close", (status) => resolve({ ok: status === 0, stdout, output }));
  });
}

/**
 * Returns what a program prints, or throws with its output if it fails.
 * @param {string[]} command
 * @param {Options & { show?: boolean }} [options]
 */
export async function capture(command, options) {
  const { ok, stdout, output } = await attempt(command, options);
  if (!ok) throw new Failure(`this command failed: ${command.join(" ")}\n${output}`.trimEnd());
  return stdout;
}

/**
 * Shows a program's output, and throws if it fails.
 * @param {string[]} command
 * @param {Options} [options]
 */
export async function run(command, options) {
  await capture(command, { ...options, show: true });
}

/**
 * The command for npm: the one that started this script, if any.
 * @param {string[]} args
 */
export function npm(...args) {
  const script = process.env.npm_execpath ?? "";
  return basename(script) === "npm-cli.js" ? [process.execPath, script, ...args] : ["npm", ...args];
}

/**
 * The path of a development dependency's program.
 * @param {string} name
 */
export function packageProgram(name) {
  // The older TypeScript, which only reads types for the API reference, has a tsc too.
  return join(root, "node_modules", name === "tsc" ? "typescript/bin" : ".bin", name);
}

/**
 * The major and minor version that a program prints, or zeros.
 * @param {string | undefined} program
 */
export async function versionOf(program) {
  const printed = program ? (await attempt([program, "--version"])).stdout : "";
  const [, major = 0, minor = 0] = /(\d+)\.(\d+)\.\d+/.exec(printed) ?? [];
  return { major: Number(major), minor: Number(minor) };
}
