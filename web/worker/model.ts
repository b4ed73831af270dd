import { disposeKey, type Resource } from "../base/disposable.ts";
import { FourlaneError } from "../base/errors.ts";
import type { FeedsOf, PortOf, ResultsOf, ValueOf } from "../base/values.ts";
import { checkedSignal } from "../io/abort.ts";
import type { CpuNode } from "../model/device_model.ts";
import type { RunOptions } from "../model/model.ts";
import type { Profile } from "../model/profile.ts";
import type { Channel } from "./channel.ts";
import type { StateCall } from "./protocol.ts";
import { staysHere, toSentFeeds } from "./sending.ts";

/** Options for running a model in a worker. */
export interface WorkerRunOptions extends RunOptions {
  /**
   * Cancels the run, which throws an `aborted` error at once. A run that has not started is
   * dropped. If one has started and does not finish within a second, its worker is ended, and the
   * next run starts another with the same model.
   */
  signal?: AbortSignal | undefined;
  /**
   * Moves the feeds' buffers to the worker instead of copying them. Your arrays are empty
   * afterwards.
   */
  transfer?: boolean | undefined;
}

/**
 * As `StatefulModel`, with promises. The state stays in the worker until you call `dispose`. If an
 * aborted run of the model ends that worker, the state is lost, and each call throws `aborted`
 * until you call `reset`.
 */
export interface WorkerStatefulModel<Results = unknown> extends Resource {
  /** It takes no signal, since you could not tell whether an aborted run had moved the state on. */
  run(
    feeds: FeedsOf<Results>,
    options?: Pick<WorkerRunOptions, "transfer">,
  ): Promise<ResultsOf<Results>>;
  /** Gives a copy of the state that this input will get in the next run. */
  state(input: string): Promise<ValueOf<Results>>;
  /** Forgets the state, once the runs that you have started are done. */
  reset(): void;
}

/**
 * A model in a worker. It has the members of `Model` that are listed here, but its methods return
 * promises. Calls are served in order, and `dispose` ends the worker.
 */
export interface WorkerModel<Results = unknown> extends Resource {
  readonly inputs: readonly PortOf<Results>[];
  readonly outputs: readonly PortOf<Results>[];
  /** As `Model.metadata`. */
  readonly metadata: Readonly<Record<string, string>>;
  /** Where the model runs, as of the last call that has ended. */
  readonly device: "webgpu" | "cpu";
  /** The nodes that a model on the GPU runs on the CPU, as of the last call that has ended. */
  readonly placement: readonly CpuNode[];
  run(feeds: FeedsOf<Results>, options?: WorkerRunOptions): Promise<ResultsOf<Results>>;
  profile(feeds: FeedsOf<Results>, options?: WorkerRunOptions): Promise<Profile>;
  describe(): Promise<string>;
  /** As `Model.stateful`, but a wrong name is reported by the first run. */
  stateful(
    carry: Readonly<Record<string, string>>,
    options?: RunOptions,
  ): WorkerStatefulModel<Results>;
}

export type Ports = Pick<WorkerModel, "inputs" | "outputs" | "metadata">;

let droppedModels: FinalizationRegistry<Channel> | undefined;

const endWhenIdle = (channel: Channel): void => channel.disposeWhenIdle();

const outputsOf = (run: RunOptions | undefined): unknown =>
  Array.isArray(run?.outputs) ? Array.from(run.outputs, String) : run?.outputs && [];

let lastStateful = 0;

function statefulOn(
  owner: { channel: Channel },
  { inputs }: Ports,
  first: StateCall,
): WorkerStatefulModel {
  const id = ++lastStateful;
  let isDisposed = false;
  function living(): Channel {
    if (isDisposed) throw new FourlaneError("disposed", "the stateful model is disposed");
    owner.channel.checkWanted(undefined);
    return owner.channel;
  }
  /** If this fails, so does the next call that somebody waits for. */
  function tell(channel: Channel, call: StateCall): void {
    channel.call({ ...call, id }).catch(() => {});
  }
  const reset = (): void => tell(living(), first);
  function dispose(): void {
    if (!isDisposed) tell(owner.channel, { method: "dispose" });
    isDisposed = true;
  }
  reset();
  return {
    run: async (feeds, run) =>
      living().call({
        method: "run",
        id,
        feeds: toSentFeeds(feeds, run?.transfer === true, inputs),
      }) as never,
    state: async (input) => living().call({ method: "state", id, input: String(input) }) as never,
    reset,
    dispose,
    [disposeKey]: dispose,
  };
}

export function modelOn(channel: Channel, ports: Ports): WorkerModel {
  // The worker keeps its channel alive, but only the methods keep this.
  const owner = { channel };
  const { inputs } = ports;
  droppedModels ??= new FinalizationRegistry(endWhenIdle);
  droppedModels.register(owner, channel);
  const dispose = (): void => owner.channel.dispose();

  async function call<Result>(
    method: "run" | "profile",
    feeds: unknown,
    run?: WorkerRunOptions,
  ): Promise<Result> {
    const stop = checkedSignal(run?.signal);
    const outputs = outputsOf(run);
    // A call that is refused must leave the caller its buffers.
    owner.channel.checkWanted(stop);
    if (Object(run).gpuOutputs) staysHere("a GPU buffer");
    const request = { method, feeds: toSentFeeds(feeds, run?.transfer === true, inputs), outputs };
    return owner.channel.call(request, stop) as Promise<Result>;
  }

  return {
    ...ports,
    get device() {
      return channel.where.device;
    },
    get placement() {
      return channel.where.placement;
    },
    run: (feeds, run) => call("run", feeds, run),
    profile: (feeds, run) => call("profile", feeds, run),
    describe: () => owner.channel.call({ method: "describe" }) as Promise<string>,
    stateful: (carry, run) =>
      statefulOn(owner, ports, {
        method: "reset",
        carry: toSentFeeds(carry, false),
        outputs: outputsOf(run),
      }),
    dispose,
    [disposeKey]: dispose,
  };
}
