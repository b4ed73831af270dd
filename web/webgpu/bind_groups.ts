// One model's bind groups, by their pipeline and their buffers.

import type { Memory, Pool } from "./buffers.ts";
import { type Context, mostParameters, type Pipeline } from "./context.ts";

/** A group keeps its buffers alive. So one with a caller's buffer goes once it is idle this long. */
const idleBatches = 8;

export class BindGroups {
  readonly #context: Context;
  readonly #groups = new Map<string, { group: GPUBindGroup; memories: Memory[]; batch: number }>();

  constructor(context: Context) {
    this.#context = context;
  }

  /** The first of `memories` has the parameters. */
  groupOf({ id, layout }: Pipeline, memories: Memory[], batch: number): GPUBindGroup {
    let key = `${id}`;
    for (const memory of memories) key += ` ${memory.id}`;
    let entry = this.#groups.get(key);
    if (entry === undefined) {
      const { device, largestBinding } = this.#context;
      const entries = memories.map(({ buffer, size }, binding) => ({
        binding,
        resource: {
          buffer,
          size: binding === 0 ? 4 * mostParameters : Math.min(size - (size % 4), largestBinding),
        },
      }));
      entry = { group: device.createBindGroup({ layout, entries }), memories, batch };
      this.#groups.set(key, entry);
    }
    entry.batch = batch;
    return entry.group;
  }

  /** Forgets the idle groups that have a buffer which is not, or no longer, the pool's. */
  trim(pool: Pool, batch: number): void {
    if (batch % idleBatches !== 0) return;
    for (const [key, entry] of this.#groups) {
      const isIdle = entry.batch + idleBatches < batch;
      if (isIdle && !entry.memories.every((memory) => pool.owns(memory))) this.#groups.delete(key);
    }
  }

  clear(): void {
    this.#groups.clear();
  }
}
