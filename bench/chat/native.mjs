// A native build of llama.cpp, in a process that waits between its rounds.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { loadArguments, samplerOf } from "./driver.mjs";

/**
 * @param {string} program
 * @param {string} gguf
 * @param {number} threads
 * @param {import("./driver.mjs").Attention} attention
 * @returns {import("./cases.mjs").Contender}
 */
export function openNative(program, gguf, threads, attention) {
  const args = [gguf, ...loadArguments(threads, attention).map(String)];
  const { stdin, stdout } = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
  const answers = createInterface({ input: stdout })[Symbol.asyncIterator]();
  /** @param {string} request */
  async function generate(request) {
    stdin.write(`${request}\n`);
    const { done, value } = await answers.next();
    if (done) throw new Error(`${program} ended without an answer`);
    return value;
  }
  return { sample: samplerOf(generate), close: () => stdin.end() };
}
