// The worker that all sessions share, and so its engine and threads. It ends with the last of them.

import { FourlaneError } from "../../base/errors.ts";
import { reasonOf } from "../../base/messages.ts";
import { spawn, type Thread } from "../../io/workers.ts";
import type { DeviceModel } from "../../model/device_model.ts";
import type { Answers, Call, FetchRequest, Greeting, Reply, Request } from "./protocol.ts";
import { fetchForWorker } from "./sending.ts";

let shared: Host | undefined;
let lastId = 0;

class Host {
  readonly greeting: Promise<Greeting>;
  /** The ids of the channels that are open. */
  readonly #users = new Set<number>();
  readonly #waiting = new Map<number, (reply: Reply) => void>();
  #thread: Thread<Request> | undefined;
  #failure: string | undefined;

  constructor(inPage: () => Worker) {
    this.greeting = new Promise((resolve, reject) => {
      const receive = (message: Greeting | Reply | FetchRequest): void => {
        if ("id" in message) this.#waiting.get(message.id)?.(message);
        else if ("url" in message) void fetchForWorker(message);
        else resolve(message);
        if (this.#waiting.size === 0) this.#thread?.unref?.();
      };
      this.#thread = spawn("./proxy_host.js", inPage, receive, (cause) => {
        reject(cause);
        this.#fail(cause);
      });
      this.#thread.ref?.();
    });
  }

  join(id: number): void {
    this.#users.add(id);
  }

  leave(id: number): void {
    this.#users.delete(id);
    if (this.#users.size === 0) this.#end();
  }

  send(request: Request, transfer: ArrayBuffer[]): Promise<Reply> {
    const { id } = request;
    return new Promise((resolve) => {
      if (this.#failure) return resolve(this.#failed(id));
      this.#thread?.postMessage(request, transfer);
      this.#thread?.ref?.();
      this.#waiting.set(id, (reply) => {
        this.#waiting.delete(id);
        resolve(reply);
      });
    });
  }

  #failed(id: number): Reply {
    const message = `the session's worker has failed, so create the session again: ${this.#failure}`;
    return { id, device: undefined, error: { code: "initFailed", message } };
  }

  #fail(cause: unknown): void {
    this.#failure ??= reasonOf(cause);
    this.#end();
    for (const [id, settle] of this.#waiting) settle(this.#failed(id));
  }

  #end(): void {
    this.#thread?.terminate();
    if (shared === this) shared = undefined;
  }
}

/** One model's way to the worker. Its tasks are done in order. */
export class Channel {
  /** Where the model runs, as of the last reply. */
  device: DeviceModel["device"] = "cpu";
  readonly #id = ++lastId;
  readonly #worker: Host;
  /** Settles when the tasks so far have. */
  #queue: Promise<unknown> = Promise.resolve();
  #disposal: Promise<void> | undefined;

  constructor(inPage: () => Worker) {
    shared ??= new Host(inPage);
    this.#worker = shared;
    shared.join(this.#id);
  }

  /** Fails if the worker cannot start. */
  get greeting(): Promise<Greeting> {
    return this.#worker.greeting;
  }

  async call<Sent extends Call>(
    call: Sent,
    transfer: ArrayBuffer[] = [],
  ): Promise<Answers[Sent["method"]]> {
    const reply = await this.#worker.send({ ...call, id: this.#id }, transfer).catch((cause) => {
      const message = `the session cannot send this to its worker: ${reasonOf(cause)}`;
      throw new FourlaneError("badInput", message, { cause });
    });
    this.device = reply.device ?? this.device;
    if ("error" in reply) throw new FourlaneError(reply.error.code, reply.error.message);
    return reply.result as Answers[Sent["method"]];
  }

  checkAlive(): void {
    if (this.#disposal) throw new FourlaneError("disposed", "the model is disposed");
  }

  inTurn<Result>(task: () => Promise<Result>): Promise<Result> {
    const result = this.#queue.then(task);
    // The queue must not hold the last result.
    this.#queue = Promise.allSettled([result]).then(() => {});
    return result;
  }

  /** Frees the model, once the runs that have been started are done. */
  dispose(): Promise<void> {
    this.#disposal ??= this.inTurn(async () => {
      // A worker that has failed holds no model.
      await this.call({ method: "dispose" }).catch(() => {});
      this.close();
    });
    return this.#disposal;
  }

  /** For a channel that has no model in the worker. */
  close(): void {
    this.#worker.leave(this.#id);
  }
}
