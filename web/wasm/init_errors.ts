// Tells the caller why the engine could not start, and what to do about it.
import { FourlaneError } from "../base/errors.ts";
import { reasonOf } from "../base/messages.ts";

export function initFailed(problem: string, cause?: unknown): FourlaneError {
  const message = `the engine could not start: ${problem}`;
  return new FourlaneError("initFailed", message, cause === undefined ? undefined : { cause });
}

export function explained(cause: unknown, origin: string): FourlaneError {
  if (cause instanceof FourlaneError) {
    if (cause.code === "initFailed") return cause;
    return initFailed(
      `${cause.message}. If the file is elsewhere, pass it as init({ wasm })`,
      cause,
    );
  }
  const reason = reasonOf(cause);
  if (/Content.Security.Policy|CSP|unsafe-eval/i.test(reason)) {
    return initFailed(
      "the page's Content Security Policy needs 'wasm-unsafe-eval' in script-src",
      cause,
    );
  }
  if (/disallowed by embedder/.test(reason)) {
    const fix = 'import the module from "fourlane/fourlane.wasm", and pass it as init({ wasm })';
    return initFailed(`this host compiles no wasm at run time, so ${fix}`, cause);
  }
  const fix = "Serve the package's wasm files beside its script, or pass one as init({ wasm })";
  return initFailed(`${origin} did not load as Fourlane's wasm: ${reason}. ${fix}`, cause);
}
