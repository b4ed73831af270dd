// A pipeline in a worker of its own. Only text crosses, so the page does next to nothing.

import { FourlaneError } from "../base/errors.ts";
import { untilAborted } from "../io/abort.ts";
import { spawn, type Thread } from "../io/workers.ts";
import { workerFailure } from "../worker/failure.ts";
import type { Command, Job, Notice, Pipeline, PipelineOptions, Step, Traits } from "./protocol.ts";

const script = "text_host.js";

const inPage = (): Worker =>
  new Worker(new URL("./text_host.js", import.meta.url), { type: "module" });

interface Open extends Pick<PipelineOptions, "onProgress"> {
  resolve(): void;
  reject(error: unknown): void;
  onStep?(step: Step): void;
}

class RemotePipeline implements Pipeline {
  /** The worker sends them once it has the model. */
  declare traits: Traits;
  readonly #thread: Thread<Command>;
  #open: Open | undefined;
  /** Why the worker has ended, if it has. */
  #end: { reason: unknown } | undefined;

  constructor() {
    try {
      this.#thread = spawn(
        `./${script}`,
        inPage,
        (notice: Notice) => this.#receive(notice),
        (cause) => this.#stop(workerFailure(script, cause)),
      );
    } catch (cause) {
      throw workerFailure(script, cause);
    }
  }

  send(command: Command, listeners: Pick<Open, "onProgress" | "onStep">): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.#end) return reject(this.#end.reason);
      this.#open = { resolve, reject, ...listeners };
      try {
        this.#thread.postMessage(command);
        this.#thread.ref?.();
      } catch (cause) {
        reject(new FourlaneError("badInput", "an option cannot be sent to a worker", { cause }));
      }
    });
  }

  generate(job: Job, onStep: (step: Step) => void, signal: AbortSignal): Promise<void> {
    const stop = (): void => this.#thread.postMessage({ method: "stop" });
    signal.addEventListener("abort", stop);
    return this.send({ method: "generate", job }, { onStep }).finally(() =>
      signal.removeEventListener("abort", stop),
    );
  }

  dispose(): void {
    this.#stop(new FourlaneError("disposed", "the generator is disposed"));
  }

  #receive(notice: Notice): void {
    const open = this.#open;
    if ("step" in notice) {
      open?.onStep?.(notice.step);
    } else if ("progress" in notice) {
      try {
        open?.onProgress?.(notice.progress);
      } catch (error) {
        this.#stop(error);
      }
    } else {
      this.#open = undefined;
      this.#thread.unref?.();
      if ("done" in notice) this.traits = notice.done;
      else open?.reject(new FourlaneError(notice.error.code, notice.error.message));
      open?.resolve();
    }
  }

  #stop(reason: unknown): void {
    this.#end ??= { reason };
    this.#thread.terminate();
    this.#open?.reject(reason);
    this.#open = undefined;
  }
}

export async function openInWorker(folder: string, given: PipelineOptions): Promise<Pipeline> {
  const { signal, onProgress, ...options } = given;
  const pipeline = new RemotePipeline();
  try {
    await untilAborted(pipeline.send({ method: "open", folder, options }, { onProgress }), signal);
    return pipeline;
  } catch (error) {
    pipeline.dispose();
    throw error;
  }
}
