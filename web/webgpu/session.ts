// A run on the GPU: the engine queues work until it needs a result, and goes on once that is there.

import { copyInto } from "../base/arrays.ts";
import { FourlaneError } from "../base/errors.ts";
import type { Tensor, TensorInfo } from "../base/tensor.ts";
import type { GpuTensor } from "../model/device_model.ts";
import type { HeapTensor } from "../model/heap_tensor.ts";
import type { Input, ModelParts } from "../model/loaded_model.ts";
import { Session, type StatePair } from "../model/session.ts";
import type { Slot } from "./engine_buffers.ts";
import type { Host } from "./host.ts";
import { bytesOf, gpuTensor, type HeldFeed, isOnGpu } from "./tensors.ts";

export type Results = Record<string, Tensor | GpuTensor>;

/** By the positions of the inputs. */
export type HeldFeeds = readonly (HeldFeed | undefined)[];

/** What a session computes, by positions among the model's outputs. */
export interface Selection {
  readonly outputs: readonly number[];
  readonly staysOnGpu: readonly number[];
  readonly states?: readonly StatePair[];
}

/** Wraps an error after which the memory on the GPU cannot be trusted. */
export class GpuFailure {
  readonly error: unknown;

  constructor(error: unknown) {
    this.error = error;
  }
}

const paused = 2;

export class GpuSession {
  readonly #parts: ModelParts;
  readonly #host: Host;
  readonly #selection: Selection;
  readonly #session: Session;

  constructor(parts: ModelParts, outputs: readonly TensorInfo[], host: Host, selection: Selection) {
    const { runtime } = parts;
    this.#parts = parts;
    this.#host = host;
    this.#selection = selection;
    this.#session = new Session(
      runtime,
      parts.address,
      outputs,
      selection.outputs,
      selection.states,
    );
    // Another model that runs out of memory must not take it from a run that is paused.
    runtime.spareSessions.delete(this.#session.address);
    for (const [i, output] of selection.outputs.entries()) {
      if (selection.staysOnGpu.includes(output))
        runtime.check(runtime.wasm.leaveOnDevice(this.#session.address, i));
    }
  }

  get isFreed(): boolean {
    return this.#session.isFreed;
  }

  free(): void {
    this.#session.free();
  }

  forgetStates(): void {
    this.#session.forgetStates();
  }

  async run(feeds: HeldFeeds): Promise<Results> {
    const { queue } = this.#host;
    const firstBatch = queue.batch;
    const results = await this.#compute(feeds);
    // What follows the last readback, such as the copy of a state, can wait for the next batch,
    // unless it may use a buffer of the caller's.
    const givesBuffers = this.#selection.staysOnGpu.length > 0;
    const canWait = !givesBuffers && !(queue.hasWork && feeds.some(isOnGpu));
    if (queue.batch !== firstBatch && canWait) return results;
    try {
      return await this.#flush(() => results);
    } catch (error) {
      for (const result of Object.values(results))
        (result as Partial<GpuTensor> | null)?.dispose?.();
      throw error;
    }
  }

  async #compute(feeds: HeldFeeds): Promise<Results> {
    const { queue } = this.#host;
    const borrowers: Slot[] = [];
    const start = (): Results | undefined => {
      this.#feed(feeds, borrowers);
      return this.#advance(0);
    };
    try {
      let results = queue.watch(() => this.#parts.runtime.withRoom(start));
      while (!results) results = await this.#flush(() => queue.watch(() => this.#advance(1)));
      return results;
    } catch (error) {
      // Even a run that has failed may have uploaded weights, or moved a state.
      if (!(error instanceof GpuFailure)) await this.#flush(() => {});
      throw error;
    } finally {
      for (const slot of borrowers) slot.lent = undefined;
    }
  }

  async state(position: number): Promise<Tensor> {
    const { runtime, inputs } = this.#parts;
    const { queue } = this.#host;
    runtime.wasm.postDeviceState(this.#session.address, position);
    const [buffer = 0, address = 0, bytes = 0] = runtime.words.subarray(
      runtime.mailbox,
      runtime.mailbox + 3,
    );
    if (bytes > 0) {
      const readback = queue.read(this.#host.slot(buffer).memory(queue), bytes);
      await this.#flush(() =>
        copyInto(runtime.view("uint8", address, bytes), readback.arrived as Uint8Array),
      );
    }
    return this.#session.state(position, inputs[position] as Input);
  }

  /** What `then` throws is the engine's own error, and no failure of the GPU. */
  async #flush<Result>(then: () => Result): Promise<Result> {
    let hasArrived = false;
    const checkAlive = (): void => {
      if (this.isFreed)
        throw new FourlaneError("disposed", "the model was disposed during the run");
    };
    try {
      return await this.#host.queue.flush(() => {
        hasArrived = true;
        checkAlive();
        return then();
      });
    } catch (error) {
      if (!hasArrived) throw new GpuFailure(error);
      throw error;
    }
  }

  #feed(feeds: HeldFeeds, borrowers: Slot[]): void {
    const { runtime, inputs } = this.#parts;
    const { queue } = this.#host;
    const session = this.#session;
    for (const [i, { type }] of inputs.entries()) {
      const feed = feeds[i];
      // This also forgets that the input was on the GPU. It leaves a state as it is.
      session.leaveOut(i);
      if (feed === undefined) continue;
      if (!isOnGpu(feed)) {
        session.feed(i, type, feed);
        continue;
      }
      session.stage(i, type, feed.shape);
      const bytes = bytesOf(type, feed.shape);
      if (bytes === 0) continue;
      const slot = this.#host.slot(
        runtime.check(runtime.wasm.inputBuffer(session.address, i, bytes)),
      );
      if (this.#selection.states?.some(([, input]) => input === i)) {
        queue.copy(feed.memory, 0, slot.memory(queue), bytes);
      } else {
        slot.lent = feed.memory;
        borrowers.push(slot);
      }
    }
  }

  /** Undefined if the run waits for a readback. */
  #advance(resumes: 0 | 1): Results | undefined {
    const { runtime } = this.#parts;
    const session = this.#session;
    if (runtime.checkRun(() => runtime.wasm.run(session.address, resumes)) === paused)
      return undefined;
    const { outputs, staysOnGpu } = this.#selection;
    const results = session.readOutputs().map((output, i) => {
      const result = staysOnGpu.includes(outputs[i] as number)
        ? this.#onGpu(output, i)
        : session.result(i);
      return [(session.outputs[i] as TensorInfo).name, result];
    });
    return Object.fromEntries(results);
  }

  /** Copies output `i` into a buffer for the caller, from wherever the run has left it. */
  #onGpu({ type, shape, address }: HeapTensor, i: number): GpuTensor {
    const { runtime } = this.#parts;
    const { queue } = this.#host;
    const bytes = bytesOf(type, shape);
    const memory = queue.pool.take(bytes);
    runtime.wasm.postDeviceOutput(this.#session.address, i);
    const [buffer = 0, offset = 0] = runtime.words.subarray(runtime.mailbox, runtime.mailbox + 2);
    if (buffer !== 0) queue.copy(this.#host.slot(buffer).memory(queue), offset, memory, bytes);
    else if (bytes > 0) queue.write(memory, runtime.view("uint8", address, bytes) as Uint8Array);
    return gpuTensor(queue, memory, type, [...shape]);
  }
}
