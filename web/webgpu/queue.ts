// One model's work for the GPU. It is collected in a batch until the CPU needs a result, and then
// goes out in one submit, with one mapping for all of its readbacks.

import { FourlaneError } from "../base/errors.ts";
import { tagOf } from "../base/messages.ts";
import { BindGroups } from "./bind_groups.ts";
import { type Memory, Pool, roundedUp, usages } from "./buffers.ts";
import { type Context, mostParameters, type Pipeline, type Shader } from "./context.ts";
import { areAlike, shaderKeyOf, shaderOf, workgroupsInRow, writeParameters } from "./link.ts";
import { type Dispatch, type Launch, Schedule } from "./schedule.ts";

/** Bytes on their way to the CPU. */
export interface Readback {
  readonly from: Memory;
  readonly offset: number;
  readonly bytes: number;
  /** Set while the callback of the flush that brings them runs. */
  arrived?: Uint8Array | undefined;
}

/** Readbacks that come through one mapped buffer. */
interface Mapping {
  readonly readbacks: Readback[];
  size: number;
  memory?: Memory;
}

/** What a dispatch is encoded with. */
interface Encoding {
  readonly dispatch: Dispatch;
  readonly pipeline: Pipeline;
  group?: GPUBindGroup | undefined;
}

const mapForReading = 1;

export class Queue {
  readonly context: Context;
  readonly pool: Pool;
  /** The number of the batch that is being collected. */
  batch = 0;
  #schedule: Schedule;
  #mappings: Mapping[] = [];
  /** Buffers that only this batch needs. */
  #staging: Memory[] = [];
  #reports: Promise<unknown>[] = [];
  #parameters: Memory | undefined;
  #parameterWords = new Uint32Array(0);
  /** Those of the last batch, which a steady run repeats. */
  #encodings: Encoding[] = [];
  readonly #bindGroups: BindGroups;

  constructor(context: Context) {
    this.context = context;
    this.pool = new Pool(context);
    this.#bindGroups = new BindGroups(context);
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

  get hasWork(): boolean {
    return this.#schedule.commands.length > 0;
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

  copy(from: Memory, fromOffset: number, to: Memory, bytes: number, toOffset = 0): void {
    from.batch = to.batch = this.batch;
    this.#schedule.commands.push({ from, fromOffset, to, toOffset, bytes: roundedUp(bytes, 4) });
  }

  launch(launch: Launch): void {
    for (const { parts } of launch.places) for (const memory of parts) memory.batch = this.batch;
    this.#schedule.add(launch);
  }

  /** The bytes are read at the end of the batch. */
  read(from: Memory, bytes: number): Readback {
    from.batch = this.batch;
    let mapping = this.#mappings.at(-1);
    if (mapping === undefined || mapping.size + bytes > this.context.largestBinding) {
      mapping = { readbacks: [], size: 0 };
      this.#mappings.push(mapping);
    }
    const readback = { from, bytes, offset: mapping.size };
    mapping.readbacks.push(readback);
    mapping.size += roundedUp(bytes, 4);
    return readback;
  }

  /** Submits the batch, and calls `then` once its readbacks have arrived. That may start another. */
  async flush<Result>(then: () => Result): Promise<Result> {
    const { context } = this;
    const mappings = this.#mappings.splice(0);
    try {
      this.watch(() => this.#findEncodings());
      const compiling = this.#encodings
        .filter(({ pipeline }) => !pipeline.compiled)
        .map(({ pipeline }) => pipeline.ready);
      if (compiling.length > 0) await context.settle([...this.#reports.splice(0), ...compiling]);
      if (this.pool.isClosed) throw new FourlaneError("disposed", "the model is disposed");
      this.watch(() => {
        for (const mapping of mappings) this.#copyOut(mapping);
        if (this.hasWork) this.#submit();
        for (const { memory, size } of mappings)
          this.#reports.push((memory as Memory).buffer.mapAsync(mapForReading, 0, size));
      });
    } catch (error) {
      this.fail(error);
    }
    this.#endBatch();
    await context.settle(this.#reports.splice(0));
    try {
      for (const { memory, size, readbacks } of mappings) {
        const all = new Uint8Array((memory as Memory).buffer.getMappedRange(0, size));
        for (const each of readbacks)
          each.arrived = all.subarray(each.offset, each.offset + each.bytes);
      }
      return then();
    } finally {
      for (const { memory } of mappings) {
        memory?.buffer.unmap();
        this.pool.giveBack(memory as Memory);
      }
    }
  }

  /** Frees all that it has on the GPU. */
  close(): void {
    this.pool.close();
    this.#bindGroups.clear();
    this.#encodings = [];
  }

  #copyOut(mapping: Mapping): void {
    const to = this.pool.take(mapping.size, usages.mapRead | usages.copyTarget);
    mapping.memory = to;
    for (const { from, offset, bytes } of mapping.readbacks) this.copy(from, 0, to, bytes, offset);
  }

  #findEncodings(): void {
    const { context } = this;
    const dispatches = this.#schedule.commands.filter((command) => "launches" in command);
    this.#encodings = dispatches.map((dispatch, i) => {
      const last = this.#encodings[i];
      if (last && areAlike(last.dispatch, dispatch))
        return { dispatch, pipeline: last.pipeline, group: last.group };
      const write = (): Shader => shaderOf(dispatch, context.largestBinding);
      return {
        dispatch,
        pipeline: context.pipeline(shaderKeyOf(dispatch), write),
        group: undefined,
      };
    });
  }

  #submit(): void {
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
    let encoded = 0;
    for (const command of commands) {
      if ("launches" in command) {
        const encoding = this.#encodings[encoded++] as Encoding;
        const { pipeline } = encoding;
        const workgroups = writeParameters(command, this.#parameterWords, at);
        pass ??= encoder.beginComputePass();
        pass.setPipeline(pipeline.compiled as GPUComputePipeline);
        encoding.group ??= this.#bindGroups.groupOf(
          pipeline,
          [parameters, ...command.memories.keys()],
          this.batch,
        );
        pass.setBindGroup(0, encoding.group, [4 * at]);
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
      for (const encoding of this.#encodings) encoding.group = undefined;
    }
    return this.#parameters;
  }

  #endBatch(): void {
    for (const memory of this.#staging.splice(0)) this.pool.giveBack(memory);
    this.#schedule = new Schedule(this.context.mostBindings);
    this.pool.trim(++this.batch);
    this.#bindGroups.trim(this.pool, this.batch);
  }
}
