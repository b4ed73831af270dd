// The script of the worker that holds one language model for `fourlane/text`.

import { parentPort } from "./io/workers.ts";
import { openPipeline } from "./text/pipeline.ts";
import type { Command, Notice, Pipeline } from "./text/protocol.ts";
import { toSentError } from "./worker/failure.ts";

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
    const files = data.method === "open" ? data.options.files : undefined;
    port.postMessage({ done: { ...pipeline.traits, files } });
  } catch (error) {
    port.postMessage({ error: toSentError(error) });
  }
});
