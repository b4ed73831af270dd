// The way to the proxy's script, which only a page that sets `env.wasm.proxy` downloads.

import { reasonOf } from "../base/messages.ts";
import { nodeModule } from "../base/node.ts";
import { importScript } from "../io/code.ts";
import type { ModelSource } from "../io/source.ts";
import { openGpu } from "../model/device.ts";
import type { LoadSettings } from "./loading.ts";
import type { loadInWorker, ProxyModel } from "./proxy/model.ts";

let hasWarned = false;

function warnOfNoWorker(cause: unknown): undefined {
  if (!hasWarned)
    console.warn(
      `Fourlane ignores env.wasm.proxy, since its worker could not start: ${reasonOf(cause)}`,
    );
  hasWarned = true;
}

/** Bundlers follow this expression only in a script that they bundle, and they merely copy proxy.js. */
const inPage = (): Worker =>
  new Worker(new URL("./proxy_host.js", import.meta.url), { type: "module" });

async function fetchScript(): Promise<{ loadInWorker: typeof loadInWorker }> {
  return importScript(new URL("./proxy.js", import.meta.url));
}

const isInWorker = (): boolean =>
  "WorkerGlobalScope" in globalThis ||
  nodeModule<{ isMainThread: boolean }>("node:worker_threads")?.isMainThread === false;

/** Undefined if the session belongs on the caller's thread after all. */
export async function loadByProxy(
  source: ModelSource,
  settings: LoadSettings,
  preferredLocation: unknown,
): Promise<ProxyModel | undefined> {
  if (isInWorker()) return undefined;
  const { onGpu } = settings;
  const gpuDevice = onGpu && (await openGpu(onGpu, "default"))?.gpuDevice;
  // Neither a device nor its buffers can cross to a worker.
  const locations = [preferredLocation, ...Object.values(Object(preferredLocation))];
  if (gpuDevice && (onGpu.gpu || locations.includes("gpu-buffer"))) return undefined;
  const script = await fetchScript().catch(warnOfNoWorker);
  return script?.loadInWorker(source, settings, { inPage, gpuDevice, warnOfNoWorker });
}
