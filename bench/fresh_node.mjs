// Calls a function in a Node process of its own.
import { capture } from "../scripts/lib/process.mjs";

/**
 * @param {string} program
 * @param {{ module: string, name: string, args: unknown[] }} call An export of a module in bench/.
 * @param {NodeJS.ProcessEnv} [env]
 */
export async function callInFreshNode(program, call, env) {
  const printed = await capture([program, "bench/node_host.mjs", JSON.stringify(call)], { env });
  // A peer may print something of its own first.
  return JSON.parse(printed.trimEnd().split("\n").at(-1) ?? "");
}
