// Tensors on the GPU that the caller holds: those that it feeds, and those that it is given.

import { arrayClasses, copyOf } from "../base/arrays.ts";
import { type ContainerFeed, toContainerFeed } from "../base/containers.ts";
import { disposeKey } from "../base/disposable.ts";
import { FourlaneError } from "../base/errors.ts";
import { type Feed, toFeed } from "../base/feeds.ts";
import { described, shapeText } from "../base/messages.ts";
import { checkedShape, elementCount } from "../base/shape.ts";
import type { DataType, ElementType, Tensor, TensorInfo } from "../base/tensor.ts";
import type { GpuFeed, GpuTensor } from "../model/device_model.ts";
import type { Input } from "../model/loaded_model.ts";
import { type Memory, memoryOf, roundedUp, usages } from "./buffers.ts";
import type { Context } from "./context.ts";
import { Queue } from "./queue.ts";
import { widthOf } from "./shaders/kernel.ts";

interface HeldBuffer {
  readonly shape: readonly number[];
  readonly memory: Memory;
  letGo(): void;
}

/** A feed that is checked, and that the caller can no longer change. */
export type HeldFeed = Feed | ContainerFeed | HeldBuffer;

export const isOnGpu = (feed: HeldFeed | undefined): feed is HeldBuffer =>
  feed !== undefined && "memory" in feed;

export const fitsBuffer = ({ type, container }: TensorInfo<ElementType>): boolean =>
  type !== "string" && !container;

export const bytesOf = (type: DataType, shape: readonly number[]): number =>
  elementCount(shape) * widthOf(type);

export async function readTensor(
  context: Context,
  memory: Memory,
  type: DataType,
  shape: readonly number[],
): Promise<Tensor> {
  // A queue of its own, since a model's may be in the middle of a run.
  const queue = new Queue(context);
  try {
    const readback = queue.read({ ...memory }, bytesOf(type, shape));
    const copy = await queue.flush(() => (readback.arrived as Uint8Array).slice());
    return { type, shape: [...shape], data: new arrayClasses[type](copy.buffer) } as Tensor;
  } finally {
    queue.close();
  }
}

/** For the buffer of each GpuTensor: keeps it from being reused, until the result is called. */
const holders = new WeakMap<GPUBuffer, () => () => void>();

/** Takes `memory` out of the queue's pool, until the tensor is disposed and no run needs it. */
export function gpuTensor(
  queue: Queue,
  memory: Memory,
  type: DataType,
  shape: number[],
): GpuTensor {
  const { pool, context } = queue;
  const { buffer } = memory;
  let holds = 0;
  let isDisposed = false;
  const hold = (): (() => void) => {
    if (isDisposed) throw new FourlaneError("disposed", "the GPU tensor is disposed");
    holds++;
    return () => {
      if (--holds === 0) pool.giveBack(memory);
    };
  };
  const letGo = hold();
  const dispose = (): void => {
    if (!isDisposed) letGo();
    isDisposed = true;
  };
  pool.disown(memory);
  holders.set(buffer, hold);
  return {
    type,
    shape,
    get buffer() {
      hold()();
      return buffer;
    },
    async read() {
      const done = hold();
      try {
        return await readTensor(context, memory, type, shape);
      } finally {
        done();
      }
    },
    dispose,
    [disposeKey]: dispose,
  };
}

function heldBuffer(buffer: GPUBuffer, given: GpuFeed, { subject, type }: Input): HeldFeed {
  if ((given.type ?? type) !== type)
    throw new FourlaneError(
      "badType",
      `${subject} must be ${type}, but its type is ${described(given.type)}`,
    );
  const shape = [...checkedShape(given.shape, subject)];
  const needed = usages.storage | usages.copySource;
  if ((buffer.usage & needed) !== needed)
    throw new FourlaneError(
      "badInput",
      `the buffer of ${subject} needs the usages STORAGE and COPY_SRC`,
    );
  const bytes = roundedUp(bytesOf(type, shape), 4);
  if (buffer.size < bytes) {
    const message = `${subject} has shape ${shapeText(shape)}, which takes ${bytes} bytes, but its buffer has ${buffer.size}`;
    throw new FourlaneError("badShape", message);
  }
  return { shape, memory: memoryOf(buffer), letGo: holders.get(buffer)?.() ?? (() => {}) };
}

export function heldFeed(value: unknown, expected: Input): HeldFeed {
  if (expected.container) {
    const { parts } = toContainerFeed(value, expected);
    return {
      parts: parts?.map(({ shape, data }) => ({ shape: [...shape], data: data.slice() })) ?? null,
    };
  }
  const { buffer } = Object(value);
  if (typeof buffer?.mapAsync === "function" && fitsBuffer(expected))
    return heldBuffer(buffer, value as GpuFeed, expected);
  const { shape, data } = toFeed(value, expected);
  return { shape: [...shape], data: Array.isArray(data) ? data : copyOf(expected.type, data) };
}
