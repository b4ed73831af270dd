// What stands behind the engine's buffers. Neither kind takes memory on the GPU before its first use.

import type { DataArray } from "../base/arrays.ts";
import type { Address } from "../wasm/exports.ts";
import type { Runtime } from "../wasm/runtime.ts";
import { type Memory, storageUsage } from "./buffers.ts";
import type { Queue } from "./queue.ts";
import { type Accessor, widthOf } from "./shaders/kernel.ts";

/** Where an operand lies, with its offset in elements. */
export interface Location {
  readonly parts: readonly Memory[];
  readonly offset: number;
}

/** For tensors that a run computes or uploads. */
export class Slot {
  /** A buffer of the caller's that stands in for it during one run. */
  lent: Memory | undefined;
  readonly #bytes: number;
  #own: Memory | undefined;
  #queue: Queue | undefined;

  constructor(bytes: number) {
    this.#bytes = bytes;
  }

  memory(queue: Queue): Memory {
    if (this.lent) return this.lent;
    if (this.#queue !== queue) this.#own = queue.pool.take(this.#bytes);
    this.#queue = queue;
    return this.#own as Memory;
  }

  locate(queue: Queue, { type }: Accessor, byteOffset: number): Location {
    return { parts: [this.memory(queue)], offset: byteOffset / widthOf(type) };
  }

  release(): void {
    if (this.#own) this.#queue?.pool.giveBack(this.#own);
  }
}

/** The bytes that are uploaded for an operand that is a constant, unless all of that is. */
export const uploadedBytes = ({ layout, span, type }: Accessor): number =>
  (layout?.length ?? span) * widthOf(type);

/** Smaller constants are often tables that last for one plan, so their buffers are worth reusing. */
const leastWeightBytes = 64 * 1024;

/** Uploads `data`, split into as many buffers as the binding limit calls for. */
export function upload(queue: Queue, data: DataArray): Memory[] {
  const { largestBinding } = queue.context;
  const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  return Array.from({ length: Math.ceil(bytes.length / largestBinding) }, (_, i) => {
    const part = bytes.subarray(i * largestBinding, (i + 1) * largestBinding);
    const memory = queue.pool.take(part.length, storageUsage, part.length >= leastWeightBytes);
    queue.write(memory, part);
    return memory;
  });
}

/** Memory of the engine's that does not change. It is uploaded once in each layout that is asked for. */
export class Constant {
  readonly #runtime: Runtime;
  readonly #address: Address;
  readonly #bytes: number;
  #uploads = new Map<string, Memory[]>();
  #queue: Queue | undefined;

  constructor(runtime: Runtime, address: Address, bytes: number) {
    this.#runtime = runtime;
    this.#address = address;
    this.#bytes = bytes;
  }

  locate(queue: Queue, accessor: Accessor, byteOffset: number): Location {
    if (this.#queue !== queue) this.#uploads = new Map();
    this.#queue = queue;
    const { layout, lowest, span, operand } = accessor;
    const width = widthOf(operand.type);
    const isWhole = !layout && this.#bytes <= queue.context.largestBinding;
    const key = isWhole ? "" : `${byteOffset} ${lowest} ${span} ${layout?.key}`;
    let parts = this.#uploads.get(key);
    if (parts === undefined) {
      const data = isWhole
        ? this.#runtime.view("uint8", this.#address, this.#bytes)
        : this.#runtime.view(operand.type, this.#address + byteOffset + lowest * width, span);
      parts = upload(queue, layout ? layout.arrange(data) : data);
      this.#uploads.set(key, parts);
    }
    return { parts, offset: isWhole ? byteOffset / width : -lowest };
  }

  release(): void {
    for (const parts of this.#uploads.values())
      for (const memory of parts) this.#queue?.pool.giveBack(memory);
  }
}
