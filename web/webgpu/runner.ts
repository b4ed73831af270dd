// Serves a model's calls in order, and decides what follows a failure of the GPU.

import { fromParts } from "../base/containers.ts";
import { FourlaneError } from "../base/errors.ts";
import { own } from "../base/feeds.ts";
import { type Reference, weakly } from "../base/weak_reference.ts";
import type { LoadedModel, ModelParts } from "../model/loaded_model.ts";
import { contextOf, isRefusal } from "./context.ts";
import type { Host } from "./host.ts";
import { GpuFailure, GpuSession, type HeldFeeds, type Selection } from "./session.ts";
import { type HeldFeed, heldFeed, isOnGpu, readTensor } from "./tensors.ts";

/** A call in its two forms. `onCpu` also does it again, where the model has had to leave the GPU. */
export interface Call<Result> {
  onGpu(): Promise<Result> | Result;
  onCpu(): Promise<Result> | Result;
  /** Whether the caller has given buffers, which may be the cause of a failure. */
  readonly hasGpuFeeds?: boolean;
}

export class Runner {
  isOnGpu = true;
  /** The last failure of the GPU. It has ended every session that there was. */
  failure: FourlaneError | undefined;
  readonly model: LoadedModel;
  readonly parts: ModelParts;
  readonly host: Host;
  readonly #mayLeave: boolean;
  /** Weak, so that a stateful model that is dropped is collected. */
  readonly #sessions = new Set<Reference<GpuSession>>();
  #last: Promise<unknown> = Promise.resolve();
  #isDisposed = false;

  constructor(model: LoadedModel, host: Host, mayLeave: boolean) {
    this.model = model;
    this.parts = model.parts();
    this.host = host;
    this.#mayLeave = mayLeave;
  }

  checkAlive(): void {
    this.parts.runtime.checkAlive();
    if (this.#isDisposed) throw new FourlaneError("disposed", "the model is disposed");
  }

  newSession(selection: Selection): GpuSession {
    for (const each of this.#sessions)
      if (each.deref()?.isFreed !== false) this.#sessions.delete(each);
    const session = new GpuSession(this.parts, this.model.outputs, this.host, selection);
    this.#sessions.add(weakly(session));
    return session;
  }

  /** Starts `work` once all earlier calls have ended. */
  inTurn<Result>(work: () => Promise<Result> | Result): Promise<Result> {
    const result = this.#last.then(work);
    this.#last = result.then(
      () => {},
      () => {},
    );
    return result;
  }

  serve<Result>(call: Call<Result>): Promise<Result> {
    return this.inTurn(() => this.#attempt(call));
  }

  /** As `serve`, for a run. It takes the feeds at once. */
  async serveRun<Result>(
    given: unknown,
    onGpu: (feeds: HeldFeeds) => Promise<Result>,
    onCpu: (feeds: never) => Result,
  ): Promise<Result> {
    const { inputs, namedFeeds } = this.parts;
    const named = namedFeeds(given);
    const feeds: (HeldFeed | undefined)[] = [];
    try {
      for (const input of inputs) {
        const value = own(named, input.name);
        feeds.push(value === undefined ? undefined : heldFeed(value, input));
      }
      return await this.serve({
        hasGpuFeeds: feeds.some(isOnGpu),
        onGpu: () => onGpu(feeds),
        onCpu: async () => onCpu((await this.#onCpu(feeds)) as never),
      });
    } finally {
      for (const feed of feeds) if (isOnGpu(feed)) feed.letGo();
    }
  }

  /** An error for something that the last failure has taken with it. */
  lossOf(what: string): FourlaneError {
    const cause = this.failure as FourlaneError;
    return new FourlaneError(cause.code, `${what}, since ${cause.message}`, { cause });
  }

  dispose(): void {
    this.#isDisposed = true;
    this.#freeSessions();
    this.model.dispose();
    this.host.close();
  }

  /** The feeds by their names, with those on the GPU read back. */
  async #onCpu(feeds: HeldFeeds): Promise<Record<string, unknown>> {
    const { context } = this.host.queue;
    const named = this.parts.inputs.map(async (input, i) => {
      const { name, type } = input;
      const feed = feeds[i];
      if (feed && "parts" in feed) return [name, fromParts(feed.parts, input)];
      return [
        name,
        isOnGpu(feed) ? await readTensor(context, feed.memory, type, feed.shape) : feed,
      ];
    });
    return Object.fromEntries(await Promise.all(named));
  }

  async #attempt<Result>(call: Call<Result>): Promise<Result> {
    this.checkAlive();
    if (!this.isOnGpu) return call.onCpu();
    try {
      const { loss, gpu } = this.host.queue.context;
      if (loss && (loss !== this.failure || gpu === undefined)) throw new GpuFailure(loss);
      // The caller has been told of the loss, so the model may now go on with a new device.
      if (loss) await this.#replaceDevice(gpu as GPU, loss);
      return await call.onGpu();
    } catch (error) {
      this.checkAlive();
      if (!(error instanceof GpuFailure)) throw error;
      this.failure = error.error as FourlaneError;
      this.#freeSessions();
      this.host.startOver();
      const isCallersFault = call.hasGpuFeeds && isRefusal(this.failure);
      if (!this.#mayLeave || isCallersFault) throw this.failure;
      this.#leaveGpu();
      return call.onCpu();
    }
  }

  async #replaceDevice(gpu: GPU, loss: FourlaneError): Promise<void> {
    const context = await contextOf(gpu).catch(() => Promise.reject(loss));
    this.checkAlive();
    this.host.startOver(context);
  }

  #leaveGpu(): void {
    const { runtime, address } = this.parts;
    this.isOnGpu = false;
    runtime.check(runtime.wasm.leaveDevice(address));
  }

  #freeSessions(): void {
    for (const each of this.#sessions) each.deref()?.free();
    this.#sessions.clear();
  }
}
