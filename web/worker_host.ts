// The script of the worker that holds one model for `fourlane/worker`.

import { FourlaneError } from "./base/errors.ts";
import { reasonOf } from "./base/messages.ts";
import type { ModelSource } from "./io/source.ts";
import { parentPort } from "./io/workers.ts";
import { load } from "./model/load.ts";
import type { Model } from "./model/model.ts";
import {
  buffersOf,
  type LoadRequest,
  type Reply,
  type Request,
  type SentFile,
} from "./worker/protocol.ts";

const port = parentPort<Request, Reply>();
let model: Model;

function sourceOf(file: SentFile): ModelSource {
  if (typeof file === "string") return file;
  // External data is looked for beside a response.
  return file.url
    ? Object.defineProperty(new Response(file.blob), "url", { value: file.url })
    : file.blob;
}

async function loadModel(request: LoadRequest): Promise<unknown> {
  model = await load(sourceOf(request.model), {
    ...request.engine,
    externalData: new Map(request.externalData.map(([name, file]) => [name, sourceOf(file)])),
    onProgress: (progress) => port.postMessage({ progress }),
  });
  return { inputs: model.inputs, outputs: model.outputs };
}

function answer(request: Request): unknown {
  if (request.method === "load") return loadModel(request);
  if (request.method === "describe") return model.describe();
  return model[request.method](request.feeds as never, { outputs: request.outputs as never });
}

port.addEventListener("message", async ({ data }) => {
  try {
    const result = await answer(data);
    port.postMessage({ result }, data.method === "run" ? buffersOf(result) : []);
  } catch (error) {
    const isOurs = error instanceof FourlaneError;
    port.postMessage({
      error: isOurs
        ? { code: error.code, message: error.message }
        : { code: "initFailed", message: `the model's worker failed: ${reasonOf(error)}` },
    });
  }
});
