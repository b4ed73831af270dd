// The script of the worker that holds one model for `fourlane/worker`.

import { FourlaneError, type LoadOptions, load } from "./core.ts";
import { type FileObserver, onFilesRead } from "./io/model_file.ts";
import type { ModelSource } from "./io/source.ts";
import { parentPort } from "./io/workers.ts";
import type { Model, RunOptions } from "./model/model.ts";
import type { StatefulModel } from "./model/stateful.ts";
import { keepFiles } from "./worker/keeping.ts";
import {
  buffersOf,
  type Loaded,
  type LoadRequest,
  ownFile,
  type Reply,
  type Request,
  type SentFile,
  type StateRequest,
} from "./worker/protocol.ts";

const port = parentPort<Request, Reply>();
let model: Model;
let told: string | undefined;

function sourceOf(file: SentFile): ModelSource {
  // External data is looked for beside the `url`, as for a response.
  return typeof file === "string" ? file : Object.assign(file.blob, { url: file.url });
}

async function loadModel(request: LoadRequest): Promise<Loaded> {
  const sources = new Map([...request.files].map(([name, file]) => [name, sourceOf(file)]));
  const source = sources.get(ownFile) as ModelSource;
  sources.delete(ownFile);
  const options: LoadOptions & FileObserver = {
    ...request.engine,
    externalData: sources,
    onProgress: (progress) => port.postMessage({ progress }),
    [onFilesRead]: (file) => keepFiles(request, file),
  };
  model = await load(source, options);
  const { inputs, outputs, metadata } = model;
  return { ports: { inputs, outputs, metadata }, again: request };
}

/** Each is made when it is first used, so that a wrong name fails a call that somebody waits for. */
const statefulModels = new Map<number, { make(): StatefulModel; made?: StatefulModel }>();

function answerStateful(request: StateRequest): unknown {
  const known = statefulModels.get(request.id);
  if (request.method === "dispose") {
    statefulModels.delete(request.id);
    return known?.made?.dispose();
  }
  if (request.method === "reset") {
    const make = (): StatefulModel => model.stateful(request.carry as never, request as RunOptions);
    statefulModels.set(request.id, known ?? { make });
    return known?.made?.reset();
  }
  if (!known)
    throw new FourlaneError("aborted", "the state was lost with its worker, and needs a reset");
  known.made ??= known.make();
  return request.method === "run"
    ? known.made.run(request.feeds as never)
    : known.made.state(request.input);
}

async function answer(request: Request): Promise<unknown> {
  if ("id" in request) return answerStateful(request);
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
