// The worker has a GPUDevice of its own, so the page's buffers cross through the CPU.

import { arrayClasses, checkedType } from "../../base/arrays.ts";
import { FourlaneError } from "../../base/errors.ts";
import { quoted, reasonOf } from "../../base/messages.ts";
import { elementCount } from "../../base/shape.ts";
import type { Tensor } from "../../base/tensor.ts";
import type { GpuFeed, GpuTensor } from "../../model/device_model.ts";

/** WebGPU's flags, of which TypeScript's library has no values. */
const usages = { mapRead: 1, copySource: 4, copyDestination: 8 };
const mapToRead = 1;

/** WebGPU copies in steps of 4 bytes. */
const padded = (bytes: number): number => Math.ceil(bytes / 4) * 4;

/** Reads the feed `name` as it is now. */
export async function download(device: GPUDevice, name: string, feed: GpuFeed): Promise<Tensor> {
  const subject = `input ${quoted(name)}`;
  const [type, shape] = [checkedType(feed.type, subject), [...feed.shape]];
  const [Class, length] = [arrayClasses[type], elementCount(shape)];
  const size = padded(length * Class.BYTES_PER_ELEMENT);
  device.pushErrorScope("validation");
  const staging = device.createBuffer({ size, usage: usages.mapRead | usages.copyDestination });
  try {
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(feed.buffer, 0, staging, 0, size);
    device.queue.submit([encoder.finish()]);
    const refusal = await device.popErrorScope();
    if (refusal) throw new FourlaneError("badInput", `${subject}: ${refusal.message}`);
    await staging.mapAsync(mapToRead);
    return { type, shape, data: new Class(staging.getMappedRange().slice(0), 0, length) } as Tensor;
  } catch (cause) {
    if (cause instanceof FourlaneError) throw cause;
    const message = `${subject} could not be read from the GPU: ${reasonOf(cause)}`;
    throw new FourlaneError("deviceFailed", message, { cause });
  } finally {
    staging.destroy();
  }
}

export function upload(device: GPUDevice, tensor: Tensor): Omit<GpuTensor, typeof Symbol.dispose> {
  const { type, shape, data } = tensor;
  const size = padded(data.byteLength);
  const buffer = device.createBuffer({ size, usage: usages.copySource, mappedAtCreation: true });
  const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  new Uint8Array(buffer.getMappedRange()).set(bytes);
  buffer.unmap();
  return { type, shape, buffer, read: async () => tensor, dispose: () => buffer.destroy() };
}
