import { arrayClasses, type DataArray } from "../base/arrays.ts";
import { FourlaneError } from "../base/errors.ts";
import { reasonOf, tagOf } from "../base/messages.ts";
import { maxRank } from "../base/shape.ts";
import type { DataType } from "../base/tensor.ts";
import type { Reference } from "../base/weak_reference.ts";
import { BindingSessions } from "./binding_sessions.ts";
import type { Address, FullExports, WasmExports } from "./exports.ts";
import type { EngineName } from "./options.ts";

/** How something in the engine's memory is freed, and where it is. */
type Holding = readonly [
  how: "freeModel" | "freeSession" | "freeGraph" | "freeTrainer" | "closeBinding",
  address: Address,
];

/** Enough for a hundred outputs. If it grew among the buffers of runs, it would split their memory. */
const firstMailboxWords = 101 * (maxRank + 2);

/** One instance of the wasm module: its functions, its memory and its errors. */
export class Runtime {
  #wasm: WasmExports | undefined;
  #words: Uint32Array<ArrayBuffer>;
  #mailboxWords = 0;
  /**
   * Where the mailbox starts in `words`. That is a buffer in the engine's memory through which lists
   * of numbers, such as shapes, pass to and from a call.
   */
  mailbox = 0;
  /** With the caller's own, these are the threads of a run. */
  workers: readonly { terminate(): unknown }[] = [];
  readonly isShared: boolean;
  readonly engine: EngineName;

  /** An AudioWorklet, or workerd, may have no such registry. */
  readonly #dropped =
    typeof FinalizationRegistry === "function"
      ? new FinalizationRegistry((holding: Holding) => this.#free(holding))
      : undefined;

  /** The sessions that keep memory only to make their next run faster: all but those of bindings. */
  readonly spareSessions = new Map<Address, Reference<{ giveBack(): void }>>();

  #hasBound = false;
  readonly bindings = new BindingSessions(this);

  constructor(wasm: WasmExports) {
    this.#wasm = wasm;
    this.#words = new Uint32Array(wasm.wasmMemory.buffer);
    this.isShared = tagOf(wasm.wasmMemory.buffer) === "SharedArrayBuffer";
    this.engine = "createGraph" in wasm ? "full" : "lite";
    wasm.onGrowth = () => {
      const { buffer } = wasm.wasmMemory;
      if (buffer !== this.#words.buffer) this.#words = new Uint32Array(buffer);
    };
    this.reserveMailbox(firstMailboxWords);
  }

  get isDisposed(): boolean {
    return this.#wasm === undefined;
  }

  checkAlive(): void {
    if (this.isDisposed) throw new FourlaneError("disposed", "the engine is disposed");
  }

  get wasm(): WasmExports {
    this.checkAlive();
    return this.#wasm as WasmExports;
  }

  /** The functions that only the full engine has. */
  get full(): FullExports {
    const { wasm } = this;
    if (this.engine === "full") return wasm as WasmExports & FullExports;
    throw new FourlaneError(
      "unsupported",
      "the lite engine only runs models. Graphs, training, adapters, ops and inspect need the full one",
    );
  }

  /** The whole memory, as another object after each growth. */
  get words(): Uint32Array<ArrayBuffer> {
    if (this.#words.length === 0) this.checkAlive();
    return this.#words;
  }

  view(type: DataType, address: Address, length: number): DataArray {
    return new arrayClasses[type](this.words.buffer, address, length);
  }

  /** Whether `view` is of this memory, and so would be detached by growth. */
  holds(view: ArrayBufferView | string[]): boolean {
    // Only a binding hands such views out, and asking a small array for its buffer is slow.
    return this.#hasBound && (view as ArrayBufferView).buffer === this.words.buffer;
  }

  /** Returns the result of a call, or throws its error. */
  check(result: number): number {
    if (result !== 0) return result;
    const { code, message } = this.wasm.takeError();
    const limit =
      code === "outOfMemory" ? `. The engine's limit is ${this.wasm.maxBytes} bytes` : "";
    throw new FourlaneError(code, message + limit);
  }

  /** As `check`, for a call that runs steps. A trap in one leaves the pool in mid-job. */
  checkRun(call: () => number): number {
    try {
      return this.check(call());
    } catch (cause) {
      if (!(cause instanceof WebAssembly.RuntimeError)) throw cause;
      this.wasm.abandonJob();
      const message = `a thread crashed, which is a fault in Fourlane: ${reasonOf(cause)}`;
      throw new FourlaneError("internal", message, { cause });
    }
  }

  /**
   * Calls `work`. If that runs out of memory, takes back all that earlier runs have kept, and calls
   * it once more. So it must feed its inputs itself, and change nothing when it fails.
   */
  withRoom<Result>(work: () => Result): Result {
    for (let isLast = this.spareSessions.size === 0; ; isLast = true) {
      try {
        return work();
      } catch (error) {
        if (!(error instanceof FourlaneError) || error.code !== "outOfMemory") throw error;
        for (const [address, reference] of this.spareSessions) {
          const session = reference.deref();
          // One that has been collected is freed only later, by the registry.
          if (session === undefined) this.wasm.shrinkSession(address);
          else session.giveBack();
        }
        if (isLast) throw error;
      }
    }
  }

  /** As `check`, for a call that can be made again, as in `withRoom`. */
  checkWithRoom(call: () => number): number {
    return this.withRoom(() => this.check(call()));
  }

  /** Frees what `owner` holds once that is collected, unless `release` comes first. */
  watch(owner: object, ...holding: Holding): void {
    this.#dropped?.unregister(owner);
    this.#dropped?.register(owner, holding, owner);
  }

  release(owner: object, ...holding: Holding): void {
    this.#dropped?.unregister(owner);
    this.#free(holding);
  }

  #free([how, address]: Holding): void {
    if (this.isDisposed) return;
    this.spareSessions.delete(address);
    if (how === "closeBinding") this.bindings.close(address);
    else if (how === "freeGraph" || how === "freeTrainer") this.full[how](address);
    else this.wasm[how](address);
  }

  reserveMailbox(words: number): void {
    if (words <= this.#mailboxWords) return;
    this.mailbox = this.check(this.wasm.reserveMailbox(words)) / 4;
    this.#mailboxWords = words;
  }

  /** Puts numbers in the mailbox for the next call, and returns their count. */
  post(numbers: readonly number[]): number {
    this.reserveMailbox(numbers.length);
    this.words.set(numbers, this.mailbox);
    return numbers.length;
  }

  /** The session must from now on be freed as a binding. */
  openBinding(owner: object, session: Address): void {
    this.#hasBound = true;
    this.spareSessions.delete(session);
    this.bindings.open(session);
    this.watch(owner, "closeBinding", session);
  }

  dispose(): void {
    if (this.isShared) this.#wasm?.stopWorkers();
    for (const worker of this.workers) worker.terminate();
    this.#wasm = undefined;
    this.#words = new Uint32Array(0);
  }
}
