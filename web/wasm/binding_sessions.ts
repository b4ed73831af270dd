// A binding hands out views of the engine's memory, and a caller may keep one after disposing the
// binding. Such a view must never reach memory that has been given a new use.
import type { Address } from "./exports.ts";
import type { Runtime } from "./runtime.ts";

const mostRetiredBytes = 64e6;

/** Decides when the session of a disposed binding may be freed. Until then it is "retired". */
export class BindingSessions {
  readonly #runtime: Runtime;
  /** For the session of each open binding: whether it has handed out a view. */
  readonly #open = new Map<Address, boolean>();
  readonly #retired: Address[] = [];
  #retiredBytes = 0;
  /** The memory that views of the retired sessions belong to. */
  #retiredIn: Uint32Array | undefined;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  open(session: Address): void {
    this.#open.set(session, false);
  }

  noteViewsOf(session: Address): void {
    this.#open.set(session, true);
  }

  /**
   * The session waits until its views are detached. Growth of the memory does that. It is also done
   * on purpose, once no other binding would lose its views, or once so much is waiting that the
   * memory would soon grow anyway.
   */
  close(session: Address): void {
    const runtime = this.#runtime;
    const { wasm, isShared } = runtime;
    const hasViews = this.#open.get(session);
    this.#open.delete(session);
    if (!hasViews && isShared) {
      wasm.freeSession(session);
      return;
    }
    // Views of a shared memory are never detached, so there it waits for as long as can be afforded.
    if (isShared ? this.#retiredBytes > mostRetiredBytes : this.#retiredIn !== runtime.words)
      this.#freeRetired();
    this.#retiredBytes += wasm.retireSession(session);
    this.#retired.push(session);
    this.#retiredIn = runtime.words;
    const canWait = this.#open.size > 0 && this.#retiredBytes < runtime.words.byteLength / 4;
    if (isShared || canWait) return;
    wasm.detachViews();
    this.#freeRetired();
  }

  #freeRetired(): void {
    for (const session of this.#retired.splice(0)) this.#runtime.wasm.freeSession(session);
    this.#retiredBytes = 0;
  }
}
