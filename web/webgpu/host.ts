// The GPU as the engine sees it, for one model.

import type { CpuNode } from "../model/device_model.ts";
import type { DeviceHost, Handle } from "../wasm/device_host.ts";
import type { Address } from "../wasm/exports.ts";
import type { Runtime } from "../wasm/runtime.ts";
import type { Context } from "./context.ts";
import { primitiveOfNumber, typeOfNumber } from "./descriptors.ts";
import { Constant, Slot } from "./engine_buffers.ts";
import { abilitiesOf, type Prepared, PreparedKernels } from "./prepared.ts";
import { Queue, type Readback } from "./queue.ts";
import { type Abilities, Declined } from "./shaders/kernel.ts";
import { supports } from "./shaders/primitives.ts";

/** In the order of `CpuReason` in src/plan/device.h. */
const reasons = [
  "The GPU has no shader for this operator",
  "The GPU lacks this operator in this type",
  "It reads only indices or masks, which are on the CPU, so it needs no readback",
  "The GPU does not take these shapes or options",
];
const declined = 3;

export class Host implements DeviceHost {
  queue: Queue;
  placement: readonly CpuNode[] = Object.freeze([]);
  readonly #runtime: Runtime;
  readonly #isFast: boolean;
  #abilities: Abilities;
  readonly #buffers = new Map<Handle, Slot | Constant>();
  readonly #readbacks = new Map<Handle, Readback>();
  readonly #kernels = new Map<Handle, Prepared>();
  #prepared = new PreparedKernels();
  readonly #declinedNodes = new Set<Address>();
  /** Why the last descriptor was turned down, if it was. */
  #refusal: string | undefined;

  constructor(runtime: Runtime, context: Context, isFast: boolean) {
    this.#runtime = runtime;
    this.#isFast = isFast;
    this.queue = new Queue(context);
    this.#abilities = abilitiesOf(context, isFast);
  }

  /** Frees all memory on the GPU. No session may run again, and the weights are uploaded anew. */
  startOver(context = this.queue.context): void {
    this.queue.close();
    this.queue = new Queue(context);
    this.#abilities = abilitiesOf(context, this.#isFast);
    // A session that has been collected, and not yet freed, still holds kernels of the old device.
    this.#prepared = new PreparedKernels();
  }

  slot(handle: Handle): Slot {
    return this.#buffers.get(handle) as Slot;
  }

  supports(primitive: number, type: number): number {
    return Number(supports(primitiveOfNumber(primitive), typeOfNumber(type)));
  }

  largestBuffer(): number {
    return this.queue.context.largestBinding;
  }

  noteCpuNode(node: Address, why: number, texts: Address): number {
    const isDeclined = why === declined;
    if (isDeclined && this.#declinedNodes.has(node)) return 0;
    const { wasm, words } = this.#runtime;
    const text = (at: number): string =>
      wasm.readText(words[at] as number, words[at + 1] as number);
    const reason =
      isDeclined && this.#refusal ? `The GPU ${this.#refusal}` : (reasons[why] as string);
    const entry = Object.freeze({ name: text(texts / 4), opType: text(texts / 4 + 2), reason });
    if (isDeclined) this.#declinedNodes.add(node);
    this.placement = Object.freeze(
      isDeclined ? [...this.placement, entry] : [entry, ...this.placement],
    );
    return 0;
  }

  prepare(kernel: Handle, address: Address, count: number): number {
    const words = this.#runtime.words.subarray(address / 4, address / 4 + count);
    this.#refusal = undefined;
    try {
      this.#kernels.set(kernel, this.#prepared.hold(words, this.queue.context, this.#abilities));
      return 1;
    } catch (error) {
      if (error instanceof Declined) this.#refusal = error.message;
      else this.queue.fail(error);
      return 0;
    }
  }

  allocate(buffer: Handle, bytes: number): number {
    this.#buffers.set(buffer, new Slot(bytes));
    return 0;
  }

  constant(buffer: Handle, bytes: number, from: Address): number {
    this.#buffers.set(buffer, new Constant(this.#runtime, from, bytes));
    return 0;
  }

  write(buffer: Handle, from: Address, bytes: number): number {
    const data = this.#runtime.view("uint8", from, bytes) as Uint8Array;
    return this.#queued((queue) => queue.write(this.slot(buffer).memory(queue), data));
  }

  copy(from: Handle, offset: number, to: Handle, bytes: number): number {
    return this.#queued((queue) =>
      queue.copy(this.slot(from).memory(queue), offset, this.slot(to).memory(queue), bytes),
    );
  }

  dispatch(kernel: Handle, bindings: Address): number {
    const { words } = this.#runtime;
    const prepared = this.#kernels.get(kernel) as Prepared;
    return this.#queued((queue) =>
      prepared.launch(queue, (accessor, binding) => {
        const at = bindings / 4 + 2 * binding;
        const buffer = this.#buffers.get(words[at] as Handle) as Slot | Constant;
        return buffer.locate(queue, accessor, words[at + 1] as number);
      }),
    );
  }

  read(readback: Handle, buffer: Handle, bytes: number): number {
    return this.#queued((queue) =>
      this.#readbacks.set(readback, queue.read(this.slot(buffer).memory(queue), bytes)),
    );
  }

  take(readback: Handle, to: Address): number {
    const arrived = this.#readbacks.get(readback)?.arrived;
    if (arrived) (this.#runtime.view("uint8", to, arrived.length) as Uint8Array).set(arrived);
    return Number(arrived !== undefined);
  }

  release(handle: Handle): number {
    this.#readbacks.delete(handle);
    this.#buffers.get(handle)?.release();
    this.#buffers.delete(handle);
    const prepared = this.#kernels.get(handle);
    if (prepared) this.#prepared.letGo(prepared);
    this.#kernels.delete(handle);
    return 0;
  }

  close(): number {
    this.queue.close();
    return 0;
  }

  /** Keeps a failure for the next flush. */
  #queued(work: (queue: Queue) => unknown): number {
    try {
      work(this.queue);
    } catch (error) {
      this.queue.fail(error);
    }
    return 0;
  }
}
