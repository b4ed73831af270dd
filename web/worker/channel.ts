// One worker with one model, which serves requests in order.

import { FourlaneError } from "../base/errors.ts";
import { escaped } from "../base/messages.ts";
import { checkNotAborted, untilAborted } from "../io/abort.ts";
import type { Progress } from "../io/source.ts";
import { spawn, type Thread } from "../io/workers.ts";
import { workerFailure } from "./failure.ts";
import { checkUnchanged } from "./keeping.ts";
import {
  buffersOf,
  type Loaded,
  type LoadRequest,
  type Reply,
  type Request,
  type Where,
} from "./protocol.ts";

/**
 * A run cannot be interrupted, only ended with its worker, and the model must then load again. So an
 * aborted one has this long to finish.
 */
const graceMilliseconds = 1000;

const script = "worker_host.js";

const inPage = (): Worker =>
  new Worker(new URL("./worker_host.js", import.meta.url), { type: "module" });

const ignore = (): void => {};

interface Open {
  resolve(result: unknown): void;
  reject(error: unknown): void;
  onProgress: ((progress: Progress) => void) | undefined;
}

export class Channel {
  /** The worker sends it before the model's ports. */
  declare where: Where;
  #load: LoadRequest;
  #thread: Thread<Request> | undefined;
  #open: Open | undefined;
  /** Settles when the requests so far have. */
  #queue: Promise<unknown> = Promise.resolve();
  #isDisposed = false;

  constructor(load: LoadRequest) {
    this.#load = load;
  }

  /** Starts a worker, and returns what it says of the model. */
  async start(onProgress?: Open["onProgress"]): Promise<unknown> {
    try {
      const thread: Thread<Request> = spawn(
        `./${script}`,
        inPage,
        (reply: Reply) => thread === this.#thread && this.#receive(reply),
        (cause) => thread === this.#thread && this.#stop(workerFailure(script, cause)),
      );
      this.#thread = thread;
    } catch (cause) {
      throw workerFailure(script, cause);
    }
    try {
      const { ports, again } = (await this.#send(this.#load, onProgress)) as Loaded;
      checkUnchanged(this.#load, again);
      this.#load = again;
      return ports;
    } catch (error) {
      this.#stop(error);
      throw error;
    }
  }

  call(request: Request, signal?: AbortSignal): Promise<unknown> {
    // The queue holds the feeds only through this, so an abort frees them at once.
    let wanted: Request | undefined = request;
    const result = this.#queue.then(async () => {
      this.checkWanted(signal);
      if (this.#thread === undefined) await this.start();
      this.checkWanted(signal);
      let timer: ReturnType<typeof setTimeout> | undefined;
      const giveUp = (): void => {
        timer = setTimeout(() => this.#stop(signal?.reason), graceMilliseconds);
      };
      signal?.addEventListener("abort", giveUp);
      try {
        return await this.#send(wanted as Request);
      } finally {
        signal?.removeEventListener("abort", giveUp);
        clearTimeout(timer);
      }
    });
    // Nor does it hold the last result.
    this.#queue = result.then(ignore, ignore);
    return untilAborted(result, signal).finally(() => {
      wanted = undefined;
    });
  }

  dispose(): void {
    this.#isDisposed = true;
    this.#stop(disposed());
  }

  disposeWhenIdle(): void {
    this.#queue.then(() => this.dispose());
  }

  checkWanted(signal: AbortSignal | undefined): void {
    if (this.#isDisposed) throw disposed();
    checkNotAborted(signal);
  }

  #send(request: Request, onProgress?: Open["onProgress"]): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.#open = { resolve, reject, onProgress };
      this.#thread?.postMessage(request, "feeds" in request ? buffersOf(request.feeds) : []);
      this.#thread?.ref?.();
    });
  }

  #receive(reply: Reply): void {
    const open = this.#open;
    if ("where" in reply) {
      this.where = reply.where;
      return;
    }
    if ("progress" in reply) {
      try {
        open?.onProgress?.(reply.progress);
      } catch (error) {
        this.#stop(error);
      }
      return;
    }
    this.#open = undefined;
    this.#thread?.unref?.();
    if ("result" in reply) open?.resolve(reply.result);
    else if ("error" in reply)
      open?.reject(new FourlaneError(reply.error.code, reply.error.message));
    else
      open?.reject(
        new FourlaneError("initFailed", `the model's worker failed: ${escaped(reply.failure)}`),
      );
  }

  #stop(reason: unknown): void {
    this.#thread?.terminate();
    this.#open?.reject(reason);
    this.#thread = this.#open = undefined;
  }
}

function disposed(): FourlaneError {
  return new FourlaneError("disposed", "the model is disposed");
}
