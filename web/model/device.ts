// The way to the GPU's script, which only a page that asks for a GPU downloads.

import { FourlaneError } from "../base/errors.ts";
import type { HostType } from "../base/host.ts";
import { described, reasonOf } from "../base/messages.ts";
import { importScript } from "../io/code.ts";
import type { DeviceHost } from "../wasm/device_host.ts";
import type { Runtime } from "../wasm/runtime.ts";
import type { DeviceModel, DeviceOptions } from "./device_model.ts";
import type { LoadedModel } from "./loaded_model.ts";
import type { ModelOptions } from "./options.ts";

/** A GPU that is ready for one model. */
export interface OpenGpu {
  readonly gpuDevice: HostType<"GPUDevice", object>;
  /** For each attempt to import the model. */
  newHost(runtime: Runtime): DeviceHost;
  /** Takes over the model of the last attempt. */
  modelOf(model: LoadedModel): DeviceModel;
}

/** What web/gpu.ts exports. */
export type GpuScript = {
  open(gpu: object, options: DeviceOptions & ModelOptions): Promise<OpenGpu>;
};

export function asksForGpu(options: { device?: unknown } | undefined): options is DeviceOptions {
  const device = options?.device ?? "cpu";
  if (device === "cpu" || device === "webgpu" || device === "auto") return device !== "cpu";
  const message = `device must be "cpu", "webgpu" or "auto", but is ${described(device)}`;
  throw new FourlaneError("badInput", message);
}

/** Undefined if there is no GPU, and the CPU will do. */
export async function openGpu(
  { device, gpu }: DeviceOptions,
  precision: ModelOptions["precision"],
): Promise<OpenGpu | undefined> {
  try {
    const given = gpu ?? globalThis.navigator?.gpu;
    if (!given) throw new Error("navigator.gpu is not set");
    const script = await importScript<GpuScript>(new URL("./gpu.js", import.meta.url));
    return await script.open(given, { device, precision });
  } catch (cause) {
    if (cause instanceof FourlaneError) throw cause;
    if (device === "auto") return undefined;
    throw new FourlaneError("noDevice", `WebGPU is not available: ${reasonOf(cause)}`, { cause });
  }
}

/** Makes these methods return promises. Their work is still done at once, and so in order. */
function promising<Target extends object>(target: Target, ...names: (keyof Target)[]): never {
  for (const name of names) {
    const method = target[name] as (...given: unknown[]) => unknown;
    target[name] = (async (...given: unknown[]) => method.apply(target, given)) as never;
  }
  return target as never;
}

/** A model for "auto" where there is no GPU. */
export function withPromises(model: LoadedModel): DeviceModel {
  const { stateful } = model;
  model.stateful = (...given) => promising(stateful.apply(model, given), "run", "state");
  return promising(model, "run", "profile");
}
