// One model's memory on the GPU. A buffer that is given back serves the next tensor of about its
// size, so that a steady run creates none, and finds its bind groups again.

import type { Context } from "./context.ts";

/** WebGPU's numbers. Node has the global for them only if the program has set it. */
export const usages = { mapRead: 1, copySource: 4, copyTarget: 8, uniform: 64, storage: 128 };

export const storageUsage = usages.storage | usages.copySource | usages.copyTarget;

export interface Memory {
  readonly id: number;
  readonly buffer: GPUBuffer;
  readonly size: number;
  /** The number of the last batch that used it. It matters only to the pool that owns it. */
  batch: number;
}

/** A spare buffer is destroyed once this many batches have not needed it. */
const idleBatches = 32;

let memoryCount = 0;
const memories = new WeakMap<GPUBuffer, Memory>();

/** The same for each call with one buffer, which may be the caller's. */
export function memoryOf(buffer: GPUBuffer): Memory {
  const memory = memories.get(buffer) ?? {
    id: memoryCount++,
    buffer,
    size: buffer.size,
    batch: -1,
  };
  memories.set(buffer, memory);
  return memory;
}

export const roundedUp = (value: number, unit: number): number => Math.ceil(value / unit) * unit;

/** Small sizes double, and large ones grow by eighths. */
function sizeClassOf(bytes: number): number {
  const power = 2 ** Math.ceil(Math.log2(Math.max(bytes, 1024)));
  return power <= 2 ** 20 ? power : roundedUp(bytes, power / 16);
}

export class Pool {
  isClosed = false;
  readonly #context: Context;
  readonly #owned = new Set<Memory>();
  /** By usage and size. */
  readonly #spare = new Map<string, Memory[]>();

  constructor(context: Context) {
    this.#context = context;
  }

  /** Its contents are undefined. Weights are `exact`, since no other tensor will follow them. */
  take(bytes: number, usage = storageUsage, isExact = false): Memory {
    const least = roundedUp(bytes, 16);
    const size = isExact
      ? least
      : Math.max(least, Math.min(sizeClassOf(bytes), this.#context.largestBinding));
    const memory =
      this.#spare.get(`${usage} ${size}`)?.pop() ??
      memoryOf(this.#context.device.createBuffer({ size, usage }));
    this.#owned.add(memory);
    return memory;
  }

  /** Work that is queued may still use it. */
  giveBack(memory: Memory): void {
    if (this.isClosed) {
      memory.buffer.destroy();
      return;
    }
    this.#owned.add(memory);
    const key = `${memory.buffer.usage} ${memory.size}`;
    const spare = this.#spare.get(key) ?? [];
    // The oldest is taken first, in whatever order they came back, so bind groups are found again.
    const at = spare.findIndex(({ id }) => id < memory.id);
    spare.splice(at < 0 ? spare.length : at, 0, memory);
    this.#spare.set(key, spare);
  }

  /** The caller now has the buffer, which outlasts the pool unless it is given back. */
  disown(memory: Memory): void {
    this.#owned.delete(memory);
  }

  owns(memory: Memory): boolean {
    return this.#owned.has(memory);
  }

  /** Between batches. */
  trim(batch: number): void {
    const isIdle = (memory: Memory): boolean => memory.batch + idleBatches < batch;
    for (const [key, spare] of this.#spare) {
      for (const memory of spare.filter(isIdle)) {
        this.#owned.delete(memory);
        memory.buffer.destroy();
      }
      const kept = spare.filter((memory) => !isIdle(memory));
      if (kept.length > 0) this.#spare.set(key, kept);
      else this.#spare.delete(key);
    }
  }

  close(): void {
    this.isClosed = true;
    for (const { buffer } of this.#owned) buffer.destroy();
    this.#owned.clear();
    this.#spare.clear();
  }
}
