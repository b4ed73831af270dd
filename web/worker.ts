// `fourlane/worker`: a model in a worker of its own, so that the caller's thread stays free.
import { disposeKey, type Resource } from "./base/disposable.ts";
import { quoted } from "./base/messages.ts";
import type { Tensor, TensorInfo, TensorLike } from "./base/tensor.ts";
import type { InitOptions, LoadOptions } from "./graph/engine.ts";
import { filesByName } from "./io/external_data.ts";
import { checkedReadOptions, checkedSignal } from "./io/read_options.ts";
import { absolute, type ModelSource, type Progress, untilAborted } from "./io/source.ts";
import type { RunOptions } from "./model/model.ts";
import type { Profile } from "./model/profile.ts";
import { Channel } from "./worker/channel.ts";
import { buffersOf, type SentFile } from "./worker/protocol.ts";
import { isPlace, toSentFeeds, toSentFile } from "./worker/sending.ts";

export type { ErrorCode } from "./base/errors.ts";
export { FourlaneError } from "./base/errors.ts";

export interface WorkerLoadOptions extends LoadOptions, Pick<InitOptions, "simd"> {
  /** The engine's wasm, where the package's own file cannot be found. */
  wasm?: Exclude<InitOptions["wasm"], Response>;
}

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

type Ports = Pick<WorkerModel, "inputs" | "outputs">;

let droppedModels: FinalizationRegistry<Channel> | undefined;

const endWhenIdle = (channel: Channel): void => channel.disposeWhenIdle();

function modelOn(channel: Channel, ports: Ports): WorkerModel {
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

/** As the `load` of `fourlane`. */
export async function load(source: ModelSource, options?: WorkerLoadOptions): Promise<WorkerModel> {
  const { signal, onProgress: report, externalData: given } = checkedReadOptions(options);
  // A response is read here first, and the worker then counts its bytes once more.
  let reported = -1;
  const onProgress = (progress: Progress): void => {
    if (progress.loaded < reported) return;
    reported = progress.loaded;
    report?.(progress);
  };
  const model = await toSentFile(source, { signal, onProgress });
  const externalData: [string, SentFile][] = [];
  for (const [name, file] of filesByName(given))
    externalData.push([name, await toSentFile(file, { signal }, `externalData ${quoted(name)}`)]);
  const { threads, simd, wasm, maxMemoryBytes, maxLoopIterations } = options ?? {};
  const limits = { maxMemoryBytes, maxLoopIterations };
  const engine = { threads, simd, wasm: isPlace(wasm) ? absolute(wasm) : wasm, ...limits };
  const channel = new Channel({ method: "load", model, externalData, engine });
  try {
    const ports = await untilAborted(channel.start(onProgress), signal);
    return modelOn(channel, ports as Ports);
  } catch (error) {
    channel.dispose();
    throw error;
  }
}
