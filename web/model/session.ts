import { copyInto } from "../base/arrays.ts";
import type { ContainerFeed } from "../base/containers.ts";
import type { Feed } from "../base/feeds.ts";
import { maxRank, sameShape } from "../base/shape.ts";
import type { DataType, Tensor, TensorInfo } from "../base/tensor.ts";
import { weakly } from "../base/weak_reference.ts";
import type { Address } from "../wasm/exports.ts";
import type { Runtime } from "../wasm/runtime.ts";
import { feedContainer, readContainer } from "./containers.ts";
import { HeapTensor } from "./heap_tensor.ts";

/** The position of an output, and that of the input which it feeds in the next run. */
export type StatePair = readonly [output: number, input: number];

/** Each choice of outputs has memory of its own, so only this many are kept. */
const sessionsKept = 4;

/** Adds a session as the latest, and frees the oldest if there are too many. */
export function keepSession<Kept extends Pick<Session, "free">>(
  sessions: Map<string, Kept>,
  key: string,
  session: Kept,
): Kept {
  sessions.delete(key);
  for (const [oldest, unused] of sessions) {
    if (sessions.size < sessionsKept) break;
    unused.free();
    sessions.delete(oldest);
  }
  sessions.set(key, session);
  return session;
}

/** The engine's memory and plans for computing some of a model's outputs. */
export class Session {
  readonly address: Address;
  readonly outputs: readonly TensorInfo[];
  isFreed = false;
  readonly #runtime: Runtime;
  /** A stateful model keeps its one session, even if that has no states. */
  readonly #isStateful: boolean;
  readonly #stateInputs: ReadonlySet<number>;
  /** Null for an input that is fed, but has no memory to write the next feed into. */
  readonly #staged: (HeapTensor | null | undefined)[] = [];
  readonly #results: HeapTensor[] = [];

  constructor(
    runtime: Runtime,
    model: Address,
    all: readonly TensorInfo[],
    wanted: readonly number[],
    pairs?: readonly StatePair[],
  ) {
    const states = pairs ?? [];
    this.#isStateful = pairs !== undefined;
    this.#runtime = runtime;
    this.outputs = wanted.map((i) => all[i] as TensorInfo);
    this.#stateInputs = new Set(states.map(([, input]) => input));
    runtime.reserveMailbox((wanted.length + 1) * (maxRank + 2) + 2 * states.length);
    runtime.post([...wanted, ...states.flat()]);
    this.address = runtime.check(runtime.wasm.createSession(model, wanted.length, states.length));
    runtime.watch(this, "freeSession", this.address);
    runtime.spareSessions.set(this.address, weakly(this));
  }

  /** Gives an input its shape, and returns the tensor to write its elements into. */
  stage(input: number, type: DataType, shape: readonly number[]): HeapTensor {
    const staged = this.#staged[input];
    if (staged && sameShape(staged.shape, shape)) return staged;
    const runtime = this.#runtime;
    this.#staged[input] = undefined;
    const address = runtime.check(
      runtime.wasm.stageInput(this.address, input, runtime.post(shape)),
    );
    const tensor = new HeapTensor(runtime, type, [...shape], address);
    // A run changes the shape and the address of a state input.
    if (!this.#stateInputs.has(input)) this.#staged[input] = tensor;
    return tensor;
  }

  feed(input: number, type: DataType, feed: Feed | ContainerFeed): void {
    if ("data" in feed && !Array.isArray(feed.data)) {
      const staged = this.stage(input, type, feed.shape);
      if (feed.data.length > 0) copyInto(staged.data, feed.data);
      return;
    }
    const runtime = this.#runtime;
    if (!this.#stateInputs.has(input)) this.#staged[input] = null;
    if ("parts" in feed) feedContainer(runtime, this.address, input, feed);
    else
      runtime.check(
        runtime.full.feedStrings(
          this.address,
          input,
          runtime.post(feed.shape),
          feed.data as string[],
        ),
      );
  }

  leaveOut(input: number): void {
    if (this.#staged[input] === undefined) return;
    this.#staged[input] = undefined;
    this.#runtime.wasm.clearInput(this.address, input);
  }

  /** A copy of output `i` of the last run. */
  result(i: number): Tensor {
    const port = this.outputs[i] as TensorInfo;
    if (port.container) return readContainer(this.#runtime, this.address, i, false, port) as Tensor;
    return (this.#results[i] as HeapTensor).read();
  }

  /** A copy of what a state input holds. */
  state(input: number, port: TensorInfo): Tensor {
    const runtime = this.#runtime;
    if (port.container) return readContainer(runtime, this.address, input, true, port) as Tensor;
    runtime.check(runtime.wasm.postState(this.address, input));
    const [address = 0, rank = 0, ...sizes] = runtime.words.subarray(
      runtime.mailbox,
      runtime.mailbox + maxRank + 2,
    );
    return new HeapTensor(runtime, port.type, sizes.slice(0, rank), address).read();
  }

  forgetStates(): void {
    for (const input of this.#stateInputs) this.#runtime.wasm.clearInput(this.address, input);
  }

  /** Returns the outputs, always in the same array. */
  run(): readonly HeapTensor[] {
    this.#runtime.checkRun(() => this.#runtime.wasm.run(this.address, 0));
    return this.readOutputs();
  }

  /** Gives the outputs fixed addresses. Returns them, unless only a run can tell their shapes. */
  pinOutputs(): readonly HeapTensor[] | undefined {
    const hasPosted = this.#runtime.check(this.#runtime.wasm.pinOutputs(this.address)) > 1;
    return hasPosted ? this.readOutputs() : undefined;
  }

  /** Reads what the last call has posted. Only an output that has changed gets a new HeapTensor. */
  readOutputs(): readonly HeapTensor[] {
    const { words } = this.#runtime;
    let at = this.#runtime.mailbox;
    for (let i = 0; i < this.outputs.length; i++) {
      const address = words[at++] as number;
      const rank = words[at++] as number;
      const tensor = this.#results[i];
      let isSame = tensor?.address === address && tensor.shape.length === rank;
      for (let axis = 0; isSame && axis < rank; axis++)
        isSame = tensor?.shape[axis] === words[at + axis];
      if (!isSame) {
        const { type } = this.outputs[i] as TensorInfo;
        this.#results[i] = new HeapTensor(
          this.#runtime,
          type,
          [...words.subarray(at, at + rank)],
          address,
        );
      }
      at += rank;
    }
    return this.#results;
  }

  /**
   * Frees what runs have left. Even a small rest splits the free memory, so the whole session goes
   * if a new one can take its place.
   */
  giveBack(): void {
    this.#staged.length = 0;
    if (this.#runtime.wasm.shrinkSession(this.address) === 0 && !this.#isStateful) this.free();
  }

  free(): void {
    if (this.isFreed) return;
    this.isFreed = true;
    this.#runtime.release(this, "freeSession", this.address);
  }
}
