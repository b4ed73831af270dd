// Runs Ninja, and shows its count of steps and whatever the compilers have to say.
import { runLogged } from "./log.mjs";

const status = /^\[(\d+)\/(\d+)\] /;

/** Only lines known to be routine are hidden, so that no kind of warning is lost. */
const routine = [
  status,
  /^ninja: no work to do/,
  // CMake, which Ninja runs again when a file is added.
  /^-- /,
  // Emscripten builds its system libraries in the first link, while the other links wait.
  /^\w+:INFO: /,
  /^cache:WARNING: Accessing the Emscripten cache .* is taking a long time/,
];

/**
 * @param {string[]} command
 * @param {import("./process.mjs").Options} options
 */
export function runNinja(command, { cwd, env }) {
  return runLogged(command, {
    cwd,
    env: { ...env, NINJA_STATUS: "[%f/%t] " },
    progressOf(line) {
      const [, finished, total] = status.exec(line) ?? [];
      return total && `${finished} of ${total} steps`;
    },
    isDiagnostic: (line) => line !== "" && !routine.some((pattern) => pattern.test(line)),
  });
}
