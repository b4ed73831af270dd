// The script of the worker that holds one model for `fourlane/worker`.

import { FourlaneError, type LoadOptions, load } from "./core.ts";
import { type FileObserver, onFilesRead } from "./io/model_file.ts";
import type { ModelSource } from "./io/source.ts";
import { parentPort } from "./io/workers.ts";
import type { Model } from "./model/model.ts";
import { keepFiles } from "./worker/keeping.ts";
import {
  buffersOf,
  type Loaded,
  type LoadRequest,
  ownFile,
  type Reply,
  type Request,
  type SentFile,
} from "./worker/protocol.ts";

const port = parentPort<Request, Reply>();
let model: Model;
let told: string | undefined;

function sourceOf(file: SentFile): ModelSource {
  if (typeof file === "string") return file;
  // External data is looked for beside a response.
  return file.url
    ? Object.defineProperty(new Response(file.blob), "url", { value: file.url })
    : file.blob;
}

async function loadModel(request: LoadRequest): Promise<Loaded> {
  const sources = new Map([...request.files].map(([name, file]) => [name, sourceOf(file)]));
  const options: LoadOptions & FileObserver = {
    ...request.engine,
    externalData: sources,
    onProgress: (progress) => port.postMessage({ progress }),
    [onFilesRead]: (file) => keepFiles(request, file),
  };
  model = await load(sources.get(ownFile) as ModelSource, options);
  return { ports: { inputs: model.inputs, outputs: model.outputs }, again: request };
}

async function answer(request: Request): Promise<unknown> {
  if (request.method === "load") return loadModel(request);
  if (request.method === "describe") return model.describe();
  return model[request.method](request.feeds as never, { outputs: request.outputs as never });
}

/** A placement can be long, and only grows while the device stays. So it is sent when it has. */
function tellWhere(): void {
  const { device, placement } = model ?? {};
  const now = `${device}${placement?.length}`;
  if (now !== told) port.postMessage({ where: { device, placement } });
  told = now;
}

port.addEventListener("message", async ({ data }) => {
  try {
    const result = await answer(data).finally(tellWhere);
    port.postMessage({ result }, data.method === "run" ? buffersOf(result) : []);
  } catch (error) {
    const isOurs = error instanceof FourlaneError;
    port.postMessage(
      isOurs ? { error: { code: error.code, message: error.message } } : { failure: String(error) },
    );
  }
});
