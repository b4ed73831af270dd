// The script of the one worker that holds the models of all sessions under `env.wasm.proxy`.

import { isNode } from "./base/node.ts";
import type { ModelSource } from "./io/source.ts";
import { parentPort } from "./io/workers.ts";
import type { LoadedModel } from "./model/loaded_model.ts";
import { loadModel } from "./onnxruntime/loading.ts";
import type {
  Answers,
  Fetched,
  FetchRequest,
  Greeting,
  LoadCall,
  Reply,
  Request,
  RunCall,
  SentSource,
} from "./onnxruntime/proxy/protocol.ts";
import { toSentError } from "./worker/failure.ts";
import { buffersOf } from "./worker/protocol.ts";

const port = parentPort<Request, Reply | Greeting | FetchRequest>();
const models = new Map<number, LoadedModel>();

function sourceOf({ source, url }: SentSource): ModelSource {
  // External data is looked for beside the `url` of a source.
  return url ? Object.assign(source, { url }) : source;
}

async function fetchOnPage(url: string): Promise<Response> {
  const { port1, port2: replyTo } = new MessageChannel();
  port.postMessage({ url, replyTo }, [replyTo]);
  const { data } = await new Promise<{ data: Fetched }>((resolve) => (port1.onmessage = resolve));
  port1.close();
  if (typeof data === "string") throw new Error(data);
  // The blob stands for the response, as one of the cache's does, so that it is read in slices.
  return Object.assign(...data) as unknown as Response;
}

async function load(id: number, call: LoadCall): Promise<Answers["load"]> {
  const externalData = new Map([...call.weights].map(([name, file]) => [name, sourceOf(file)]));
  const model = await loadModel(
    sourceOf(call.model),
    { ...call.settings, externalData },
    (name) => (url) => fetchOnPage((name ? call.weights.get(name) : call.model)?.written ?? url),
  );
  models.set(id, model as LoadedModel);
  return { inputs: model.inputs, outputs: model.outputs };
}

function run(model: LoadedModel, { feeds, outputs }: RunCall): unknown {
  // As on the caller's thread, Node passes over feeds that the model lacks.
  const keepsAll = !isNode();
  const taken = Object.entries(feeds).filter(([name]) => keepsAll || model.hasInput(name));
  return model.run(Object.fromEntries(taken) as never, { outputs });
}

function answer({ id, ...call }: Request): unknown {
  if (call.method === "load") return load(id, call);
  const model = models.get(id) as LoadedModel;
  if (call.method === "run") return run(model, call);
  models.delete(id);
  return model.dispose();
}

port.addEventListener("message", async ({ data: request }) => {
  const { id } = request;
  try {
    const result = await answer(request);
    const buffers = request.method === "run" ? buffersOf(result) : [];
    port.postMessage({ id, device: models.get(id)?.device, result }, buffers);
  } catch (cause) {
    port.postMessage({ id, device: models.get(id)?.device, error: toSentError(cause) });
  }
});

port.postMessage({ hasGpu: Boolean(globalThis.navigator?.gpu) });
