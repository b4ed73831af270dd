// `fourlane generate`: one reply, or a chat on a terminal.
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";
import type { GenerationStats } from "../text/generation.ts";
import type { TextGenerator } from "../text/generator.ts";
import { loadGenerator } from "../text/load.ts";
import type { ChatMessage } from "../text/request.ts";
import { printable, replyText, tokensText } from "../tools/generation.ts";
import { durationText } from "../tools/units.mjs";
import { type GenerateRequest, misuse } from "./arguments.ts";
import { gpuFor } from "./dawn.ts";
import { Failure, interrupted, printFailure } from "./failure.ts";
import { decodeText, toJson } from "./json.ts";
import { withProgressBar } from "./terminal.ts";

/** With `\n` for every line end, and without the last one, which `echo` and editors add. */
async function pipedPrompt(): Promise<string> {
  const bytes = await buffer(process.stdin);
  try {
    return decodeText(bytes, { fatal: true }).replaceAll("\r\n", "\n").replace(/\n$/, "");
  } catch {
    throw new Failure("badInput", "standard input is not UTF-8, nor UTF-16 with a byte-order mark");
  }
}

async function openModel(request: GenerateRequest, signal: AbortSignal): Promise<TextGenerator> {
  const { model, threads, device, precision, file } = request;
  const gpu = gpuFor(device);
  const generator = await withProgressBar(({ onProgress }) =>
    loadGenerator(model, { threads, device, gpu, precision, file, signal, onProgress }),
  );
  if (device !== "cpu") console.error(`Runs on ${generator.device}`);
  return generator;
}

/** The messages that a chat starts with, or undefined if prompts are continued as they are. */
function openingOf(
  { raw, system }: GenerateRequest,
  generator: TextGenerator,
): ChatMessage[] | undefined {
  if (raw) return undefined;
  if (generator.hasChatTemplate)
    return system === undefined ? [] : [{ role: "system", content: system }];
  if (system !== undefined) throw misuse("--system needs a chat template, and the model has none");
  console.error("The model has no chat template, so it continues the prompt");
  return undefined;
}

/** Resolves to false once nobody reads the output, as after `head`. */
const write = (text: string): Promise<boolean> =>
  new Promise((resolve) => process.stdout.write(text, (error) => resolve(!error)));

function statsText(stats: GenerationStats): string {
  const { tokens, promptTokens, reusedTokens, promptMs } = stats;
  if (tokens === 0) return "Stopped before the first token.";
  const reused = reusedTokens > 0 ? `, ${reusedTokens} of them reused,` : "";
  return `Prompt: ${tokensText(promptTokens)}${reused} in ${durationText(promptMs)}. Reply: ${replyText(stats)}.`;
}

/** Prints the reply as it comes, and then its speed. Returns its text. */
async function printReply(
  generator: TextGenerator,
  prompt: ChatMessage[] | string,
  { settings, json }: GenerateRequest,
  signal: AbortSignal,
): Promise<string> {
  const pieces = generator.generate(prompt, { ...settings, signal });
  let text = "";
  try {
    for await (const piece of pieces) {
      text += piece;
      if (!json && !(await write(printable(piece)))) break;
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    if (!json && text !== "" && !text.endsWith("\n")) await write("\n");
  }
  const { tokens, stats } = pieces;
  if (json) await write(`${toJson({ text, tokens, stats })}\n`);
  else console.error(statsText(stats));
  return text;
}

/** Ctrl-C fires the signal. A second one ends the process, as usual. */
async function interruptible<Result>(
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const controller = new AbortController();
  const stop = (): void => controller.abort(new Error("Ctrl-C"));
  process.once("SIGINT", stop);
  try {
    return await work(controller.signal);
  } finally {
    process.off("SIGINT", stop);
  }
}

async function converse(generator: TextGenerator, request: GenerateRequest): Promise<void> {
  const opening = openingOf(request, generator);
  let history = opening;
  let turn: AbortController | undefined;
  const lines = createInterface({ input: process.stdin, output: process.stderr });
  let isOpen = true;
  lines.on("close", () => {
    isOpen = false;
  });
  lines.on("SIGINT", () => (turn ? turn.abort() : lines.close()));

  async function answer(content: string, signal: AbortSignal): Promise<void> {
    const messages = history && [...history, { role: "user", content }];
    const text = await printReply(generator, messages ?? content, request, signal);
    if (messages && text !== "") history = [...messages, { role: "assistant", content: text }];
  }

  console.error("Ctrl-C stops a reply, /new starts a new chat, and Ctrl-D leaves.");
  lines.prompt();
  for await (const line of lines) {
    if (line.trim() === "/new") history = opening;
    else if (line.trim() !== "") {
      turn = new AbortController();
      await answer(line, turn.signal).catch(printFailure);
      turn = undefined;
    }
    if (!process.stdout.writable) break;
    console.error();
    if (isOpen) lines.prompt();
  }
  lines.close();
  console.error();
}

/** Returns the exit code. */
export async function generate(request: GenerateRequest): Promise<number> {
  const content = request.prompt ?? (process.stdin.isTTY ? undefined : await pipedPrompt());
  if (content === "")
    throw misuse("the prompt is empty. Give it after the model, or on standard input");
  const generator = await interruptible((signal) => openModel(request, signal));
  try {
    if (content === undefined) return await converse(generator, request).then(() => 0);
    const opening = openingOf(request, generator);
    const prompt = opening ? [...opening, { role: "user", content }] : content;
    return await interruptible(async (signal) => {
      await printReply(generator, prompt, request, signal);
      return signal.aborted ? interrupted : 0;
    });
  } finally {
    generator.dispose();
  }
}
