// One model's work for the GPU. It is collected in a batch until the CPU needs a result, and then
// goes out in one submit, with one mapping for all of its readbacks.

import { tagOf } from "../base/messages.ts";
import { type Memory, Pool, roundedUp, usages } from "./buffers.ts";
import { type Context, mostParameters, type Pipeline } from "./context.ts";
import { shaderKeyOf, shaderOf, workgroupsInRow, writeParameters } from "./link.ts";
import { type Dispatch, type Launch, Schedule } from "./schedule.ts";

/** Bytes on their way to the CPU. */
export interface Readback {
  readonly from: Memory;
  readonly offset: number;
  readonly bytes: number;
  /** Set while the callback of the flush that brings them runs. */
  arrived?: Uint8Array | undefined;
}

/** Only a caller who feeds ever new buffers gets this far. */
const mostBindGroups = 8192;
const mapForReading = 1;

export class Queue {
  readonly context: Context;
  readonly pool: Pool;
  /** The number of the batch that is being collected. */
  batch = 0;
  #schedule: Schedule;
  #readbacks: Readback[] = [];
  /** Buffers that only this batch needs. */
  #staging: Memory[] = [];
  #reports: Promise<unknown>[] = [];
  #parameters: Memory | undefined;
  #parameterWords = new Uint32Array(0);
  readonly #bindGroups = new Map<string, { group: GPUBindGroup; memories: Memory[] }>();

  constructor(context: Context) {
    this.context = context;
    this.pool = new Pool(context);
    this.#schedule = new Schedule(context.mostBindings);
  }

  /** For any work that may call the GPU. What goes wrong there is thrown by the next flush. */
  watch<Result>(work: () => Result): Result {
    return this.context.watch(this.#reports, work);
  }

  /** Makes the next flush throw. */
  fail(error: unknown): void {
    const report = Promise.reject(error);
    report.catch(() => {});
    this.#reports.push(report);
  }

  write(to: Memory, from: Uint8Array): void {
    let words = from;
    // A write takes whole words. Dawn crashes on a view of shared memory in some versions of Node.
    if (from.length % 4 !== 0 || tagOf(from.buffer) !== "ArrayBuffer") {
      words = new Uint8Array(roundedUp(from.length, 4));
      words.set(from);
    }
    // A write takes effect before the whole batch. So where the batch has used the buffer, the
    // bytes wait in another.
    const isUsed = to.batch === this.batch;
    const target = isUsed
      ? this.pool.take(words.length, usages.copySource | usages.copyTarget)
      : to;
    this.context.device.queue.writeBuffer(target.buffer, 0, words as Uint8Array<ArrayBuffer>);
    if (!isUsed) return;
    this.#staging.push(target);
    this.copy(target, 0, to, words.length);
  }

  copy(from: Memory, fromOffset: number, to: Memory, bytes: number): void {
    from.batch = to.batch = this.batch;
    this.#schedule.commands.push({ from, fromOffset, to, toOffset: 0, bytes: roundedUp(bytes, 4) });
  }

  launch(launch: Launch): void {
    for (const { parts } of launch.places) for (const memory of parts) memory.batch = this.batch;
    this.#schedule.add(launch);
  }

  /** The bytes are read at the end of the batch. */
  read(from: Memory, bytes: number): Readback {
    from.batch = this.batch;
    const last = this.#readbacks.at(-1);
    const readback = { from, bytes, offset: last ? roundedUp(last.offset + last.bytes, 8) : 0 };
    this.#readbacks.push(readback);
    return readback;
  }

  /** Submits the batch, and calls `then` once its readbacks have arrived. That may start another. */
  async flush<Result>(then: () => Result): Promise<Result> {
    const { context } = this;
    const readbacks = this.#readbacks.splice(0);
    const last = readbacks.at(-1);
    const size = last ? roundedUp(last.offset + last.bytes, 4) : 0;
    let mapped: Memory | undefined;
    try {
      const pipelines = this.watch(() => this.#pipelines());
      const compiling = pipelines.filter((pipeline) => pipeline && !pipeline.compiled);
      if (compiling.length > 0)
        await context.settle([
          ...this.#reports.splice(0),
          ...compiling.map((each) => (each as Pipeline).ready),
        ]);
      this.watch(() => {
        if (this.pool.isClosed) return;
        if (last) mapped = this.pool.take(size, usages.mapRead | usages.copyTarget);
        for (const { from, offset, bytes } of readbacks) {
          const to = mapped as Memory;
          to.batch = this.batch;
          this.#schedule.commands.push({
            from,
            fromOffset: 0,
            to,
            toOffset: offset,
            bytes: roundedUp(bytes, 4),
          });
        }
        if (this.#schedule.commands.length > 0) this.#submit(pipelines);
        if (mapped) this.#reports.push(mapped.buffer.mapAsync(mapForReading, 0, size));
      });
    } catch (error) {
      this.fail(error);
    }
    this.#endBatch();
    await context.settle(this.#reports.splice(0));
    if (!mapped) return then();
    try {
      const all = new Uint8Array(mapped.buffer.getMappedRange(0, size));
      for (const each of readbacks)
        each.arrived = all.subarray(each.offset, each.offset + each.bytes);
      return then();
    } finally {
      mapped.buffer.unmap();
      this.pool.giveBack(mapped);
    }
  }

  /** One for each command that is a dispatch. */
  #pipelines(): (Pipeline | undefined)[] {
    const { context } = this;
    return this.#schedule.commands.map((command) =>
      "launches" in command
        ? context.pipeline(shaderKeyOf(command), () => shaderOf(command, context.largestBinding))
        : undefined,
    );
  }

  #submit(pipelines: readonly (Pipeline | undefined)[]): void {
    const { device } = this.context;
    const { commands } = this.#schedule;
    const alignment = device.limits.minUniformBufferOffsetAlignment / 4;
    const wordsOf = ({ parameters }: Dispatch): number => roundedUp(parameters, alignment);
    let total = 0;
    for (const command of commands) if ("launches" in command) total += wordsOf(command);
    const parameters = this.#parametersOf(total + mostParameters);

    const encoder = device.createCommandEncoder();
    let pass: GPUComputePassEncoder | undefined;
    let at = 0;
    for (const [i, command] of commands.entries()) {
      if ("launches" in command) {
        const pipeline = pipelines[i] as Pipeline;
        const workgroups = writeParameters(command, this.#parameterWords, at);
        pass ??= encoder.beginComputePass();
        pass.setPipeline(pipeline.compiled as GPUComputePipeline);
        pass.setBindGroup(
          0,
          this.#bindGroupOf(pipeline, [parameters, ...command.memories.keys()]),
          [4 * at],
        );
        pass.dispatchWorkgroups(
          Math.min(workgroups, workgroupsInRow),
          Math.ceil(workgroups / workgroupsInRow),
        );
        at += wordsOf(command);
      } else {
        pass?.end();
        pass = undefined;
        const { from, fromOffset, to, toOffset, bytes } = command;
        encoder.copyBufferToBuffer(from.buffer, fromOffset, to.buffer, toOffset, bytes);
      }
    }
    pass?.end();
    if (total > 0) device.queue.writeBuffer(parameters.buffer, 0, this.#parameterWords, 0, total);
    device.queue.submit([encoder.finish()]);
  }

  /** The one buffer that has the parameters of every dispatch, each at an offset of its own. */
  #parametersOf(words: number): Memory {
    if (this.#parameters === undefined || this.#parameters.size < 4 * words) {
      if (this.#parameters) this.pool.giveBack(this.#parameters);
      this.#parameters = this.pool.take(8 * words, usages.uniform | usages.copyTarget);
      this.#parameterWords = new Uint32Array(this.#parameters.size / 4);
    }
    return this.#parameters;
  }

  #bindGroupOf({ id, layout }: Pipeline, memories: Memory[]): GPUBindGroup {
    let key = `${id}`;
    for (const memory of memories) key += ` ${memory.id}`;
    const known = this.#bindGroups.get(key);
    if (known) return known.group;
    const { device, largestBinding } = this.context;
    const entries = memories.map(({ buffer, size }, binding) => ({
      binding,
      resource: {
        buffer,
        size: binding === 0 ? 4 * mostParameters : Math.min(size - (size % 4), largestBinding),
      },
    }));
    const group = device.createBindGroup({ layout, entries });
    if (this.#bindGroups.size >= mostBindGroups) this.#bindGroups.clear();
    this.#bindGroups.set(key, { group, memories });
    return group;
  }

  #endBatch(): void {
    for (const memory of this.#staging.splice(0)) this.pool.giveBack(memory);
    this.#schedule = new Schedule(this.context.mostBindings);
    const destroyed = this.pool.trim(++this.batch);
    if (destroyed.size === 0) return;
    for (const [key, { memories }] of this.#bindGroups)
      if (memories.some((memory) => destroyed.has(memory))) this.#bindGroups.delete(key);
  }
}
