// The script of the worker that holds one language model for `fourlane/text`.

import { FourlaneError } from "./base/errors.ts";
import { parentPort } from "./io/workers.ts";
import { openPipeline } from "./text/pipeline.ts";
import type { Command, Notice, Pipeline } from "./text/protocol.ts";

const port = parentPort<Command, Notice>();
let pipeline: Pipeline;
let running: AbortController | undefined;

async function obey(command: Exclude<Command, { method: "stop" }>): Promise<void> {
  if (command.method === "open") {
    pipeline = await openPipeline(command.folder, {
      ...command.options,
      onProgress: (progress) => port.postMessage({ progress }),
    });
  } else {
    running = new AbortController();
    await pipeline.generate(command.job, (step) => port.postMessage({ step }), running.signal);
  }
}

port.addEventListener("message", async ({ data }) => {
  if (data.method === "stop") return running?.abort();
  try {
    await obey(data);
    port.postMessage({ done: pipeline.traits });
  } catch (error) {
    const { code, message } =
      error instanceof FourlaneError
        ? error
        : { code: "internal" as const, message: String(error) };
    port.postMessage({ error: { code, message } });
  }
});
