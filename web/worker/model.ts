import { disposeKey, type Resource } from "../base/disposable.ts";
import type { Tensor, TensorInfo, TensorLike } from "../base/tensor.ts";
import { checkedSignal } from "../io/abort.ts";
import type { RunOptions } from "../model/model.ts";
import type { Profile } from "../model/profile.ts";
import type { Channel } from "./channel.ts";
import { buffersOf } from "./protocol.ts";
import { toSentFeeds } from "./sending.ts";

export interface WorkerRunOptions extends RunOptions {
  /**
   * Makes the run throw `aborted` at once. One that is waiting is dropped. One that goes on for a
   * second more is ended with its worker, and the next run loads the model again.
   */
  signal?: AbortSignal | undefined;
  /** Moves the feeds' buffers to the worker instead of copying them, which detaches them here. */
  transfer?: boolean | undefined;
}

type Feeds = Readonly<Record<string, TensorLike>>;

/** A model in a worker. Its calls are served in order. Disposing it ends the worker. */
export interface WorkerModel extends Resource {
  readonly inputs: readonly TensorInfo[];
  readonly outputs: readonly TensorInfo[];
  run(feeds: Feeds, options?: WorkerRunOptions): Promise<Record<string, Tensor>>;
  profile(feeds: Feeds, options?: WorkerRunOptions): Promise<Profile>;
  describe(): Promise<string>;
}

export type Ports = Pick<WorkerModel, "inputs" | "outputs">;

let droppedModels: FinalizationRegistry<Channel> | undefined;

const endWhenIdle = (channel: Channel): void => channel.disposeWhenIdle();

export function modelOn(channel: Channel, ports: Ports): WorkerModel {
  // The worker keeps its channel alive, but only the methods keep this.
  const owner = { channel };
  droppedModels ??= new FinalizationRegistry(endWhenIdle);
  droppedModels.register(owner, channel);
  const dispose = (): void => owner.channel.dispose();

  async function call<Result>(
    method: "run" | "profile",
    feeds: Feeds,
    run?: WorkerRunOptions,
  ): Promise<Result> {
    const stop = checkedSignal(run?.signal);
    const sent = toSentFeeds(feeds, run?.transfer === true);
    const outputs = Array.isArray(run?.outputs)
      ? Array.from(run.outputs, String)
      : run?.outputs && [];
    const request = { method, feeds: sent, outputs };
    return (await owner.channel.call(request, buffersOf(sent), stop)) as Result;
  }

  return {
    ...ports,
    run: (feeds, run) => call("run", feeds, run),
    profile: (feeds, run) => call("profile", feeds, run),
    describe: () => owner.channel.call({ method: "describe" }, []) as Promise<string>,
    dispose,
    [disposeKey]: dispose,
  };
}
