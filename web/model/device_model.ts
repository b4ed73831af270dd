// The public types of a model that may run on the GPU.

import type { Resource } from "../base/disposable.ts";
import type { HostType } from "../base/host.ts";
import type { DataType, Tensor } from "../base/tensor.ts";
import type { FeedOf, FeedsOf, PortOf, ResultsOf, ValueOf } from "../base/values.ts";
import type { RunOptions } from "./model.ts";
import type { Profile } from "./profile.ts";

/** The options that choose the GPU. */
export interface DeviceOptions {
  /**
   * "webgpu" throws `noDevice` where there is no GPU. "auto" takes the CPU then, and also moves
   * there if the GPU fails later.
   */
  device: "webgpu" | "auto";
  /** A `GPU`, or a `GPUDevice` of your own. The default is `navigator.gpu`. */
  gpu?: HostType<"GPU", object> | HostType<"GPUDevice", object> | undefined;
}

/** A node that runs on the CPU, although its model is on the GPU. */
export interface CpuNode {
  /** The node's name in the file. It may be empty. */
  readonly name: string;
  readonly opType: string;
  /** Why, in words for people. */
  readonly reason: string;
}

/** An input that is on the GPU already. */
export interface GpuFeed {
  /**
   * It holds the elements from its start, and needs the usages `STORAGE` and `COPY_SRC`. It must
   * belong to the model's `gpuDevice`, and stay as it is until the run ends.
   */
  readonly buffer: HostType<"GPUBuffer", object>;
  readonly shape: readonly number[];
  readonly type?: DataType | undefined;
}

/** An output that has stayed on the GPU. You may feed it to any model of the same `gpuDevice`. */
export interface GpuTensor extends GpuFeed, Resource {
  readonly type: DataType;
  /** Copies the elements to the CPU. */
  read(): Promise<Tensor>;
}

/** Options for running a model that may be on the GPU. */
export interface DeviceRunOptions extends RunOptions {
  /**
   * The outputs to leave on the GPU, or `true` for all. You must dispose those tensors. A model that
   * is on the CPU returns plain tensors instead. A sequence, a map or an optional never stays.
   */
  gpuOutputs?: boolean | readonly string[] | undefined;
}

export type DeviceFeeds<Results = unknown> = Readonly<Record<string, FeedOf<Results> | GpuFeed>>;

/** As `StatefulModel`, with promises. On the GPU, the states stay there. */
export interface DeviceStatefulModel<Results = unknown> extends Resource {
  /** If the GPU fails, the state is lost, and each run throws until you call `reset`. */
  run(feeds: DeviceFeeds<Results>): Promise<ResultsOf<Results>>;
  /** Gives a copy of the state that this input will get in the next run. */
  state(input: string): Promise<ValueOf<Results>>;
  /** Forgets the state, once the runs that you have started are done. */
  reset(): void;
}

/**
 * A model that was loaded with the device "webgpu" or "auto". Its calls are served in order, and
 * `dispose` frees its memory on the GPU too.
 */
export interface DeviceModel<Results = unknown> extends Resource {
  readonly inputs: readonly PortOf<Results>[];
  readonly outputs: readonly PortOf<Results>[];
  /** As `Model.metadata`. */
  readonly metadata: Readonly<Record<string, string>>;
  /** Where it runs now. */
  readonly device: "webgpu" | "cpu";
  /** The device that its buffers belong to, while it is on the GPU. */
  readonly gpuDevice?: HostType<"GPUDevice", object> | undefined;
  /**
   * The nodes that the CPU runs for the GPU. A run adds those whose shapes the GPU turns down. It is
   * empty if the whole model is on the CPU.
   */
  readonly placement: readonly CpuNode[];
  /** Runs the model. It copies the arrays at once, so you may reuse them while it runs. */
  run(
    feeds: DeviceFeeds<Results>,
    options?: RunOptions & { gpuOutputs?: false | undefined },
  ): Promise<ResultsOf<Results>>;
  run(
    feeds: DeviceFeeds<Results>,
    options: DeviceRunOptions,
  ): Promise<Record<string, ValueOf<Results> | GpuTensor>>;
  /** As `Model.profile`. On the GPU it throws `unsupported`. */
  profile(feeds: FeedsOf<Results>, options?: RunOptions): Promise<Profile>;
  /** As `Model.describe`. It marks the nodes that are on the GPU. */
  describe(): string;
  /** As `Model.stateful`. */
  stateful(
    carry: Readonly<Record<string, string>>,
    options?: RunOptions,
  ): DeviceStatefulModel<Results>;
}
