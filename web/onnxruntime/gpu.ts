// A session on the GPU: which device it gets, and its tensors there.

import { arrayClasses } from "../base/arrays.ts";
import { FourlaneError } from "../base/errors.ts";
import { quoted } from "../base/messages.ts";
import type { DataType } from "../base/tensor.ts";
import type { DeviceModel } from "../model/device_model.ts";
import { env } from "./env.ts";
import type { Tensor } from "./tensor.ts";

/** What a session has left in `env.webgpu.device`. It is not passed on, since it may be lost. */
let published: GPUDevice | undefined;
let hasWarned = false;

const nameOf = (provider: unknown): unknown => Object(provider).name ?? provider;

/** The options of `load` for these providers. The first that Fourlane has decides. */
export function gpuOptions(
  providers: unknown,
): { device: "auto"; gpu: GPUDevice | undefined } | undefined {
  const first = [providers]
    .flat()
    .find((each) => ["webgpu", "wasm", "cpu"].includes(nameOf(each) as string));
  if (nameOf(first) !== "webgpu") return undefined;
  const gpu = Object(first).device ?? env.webgpu.device;
  return { device: "auto", gpu: gpu === published ? undefined : gpu };
}

/** Tells the program what a session that was given `gpuOptions` has got. */
export function announce({ gpuDevice }: DeviceModel, given: GPUDevice | undefined): void {
  if (gpuDevice) {
    if (!given) env.webgpu.device = published = gpuDevice;
  } else if (!hasWarned) {
    hasWarned = true;
    console.warn("Fourlane cannot use WebGPU here, and runs the session on the CPU");
  }
}

/** Copies the output `name` into the caller's buffer, and frees it. */
export async function moveInto(
  target: GPUBuffer,
  result: Tensor,
  name: string,
  device: GPUDevice,
): Promise<void> {
  const bytes = result.size * arrayClasses[result.type as DataType].BYTES_PER_ELEMENT;
  const encoder = device.createCommandEncoder();
  device.pushErrorScope("validation");
  encoder.copyBufferToBuffer(result.gpuBuffer, 0, target, 0, Math.ceil(bytes / 4) * 4);
  device.queue.submit([encoder.finish()]);
  result.dispose();
  const error = await device.popErrorScope();
  if (error) throw new FourlaneError("badInput", `output ${quoted(name)}: ${error.message}`);
}
