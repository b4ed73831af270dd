import type { Resource } from "../base/disposable.ts";
import type { FeedsOf, PortOf, ResultsOf } from "../base/values.ts";
import type { Binding } from "./binding.ts";
import type { Profile } from "./profile.ts";
import type { StatefulModel } from "./stateful.ts";

/** Options for running a model. */
export interface RunOptions {
  /**
   * The names of the outputs to compute. The default is all of them. You may leave out any input
   * that these outputs do not need.
   */
  outputs?: readonly string[] | undefined;
}

/**
 * A loaded model. Its results are typed as tensors of numbers, unless `Results` names others, as in
 * `Model<{ label: PlainTensor<"string">; scores: Map<string, number>[] }>`.
 */
export interface Model<Results = unknown> extends Resource {
  /**
   * The inputs that you must feed. An input that has a default value is not listed, but you may
   * feed it too.
   */
  readonly inputs: readonly PortOf<Results>[];
  /** The outputs, with the shapes that the model declares. */
  readonly outputs: readonly PortOf<Results>[];
  /**
   * The file's `metadata_props`: notes that its author has left, such as a detector's class names.
   * Each value is a text, in whatever form the author chose.
   */
  readonly metadata: Readonly<Record<string, string>>;
  /** Where it runs. For the GPU, load it with the option `device`. */
  readonly device: "cpu";
  /** Always empty: see `DeviceModel`. */
  readonly placement: readonly [];
  /** Runs the model synchronously. The results are copies, so later runs do not change them. */
  run(feeds: FeedsOf<Results>, options?: RunOptions): ResultsOf<Results>;
  /**
   * Runs the model once, and times each step. Run it a few times first, because the first runs in a
   * page or a process are slower.
   */
  profile(feeds: FeedsOf<Results>, options?: RunOptions): Profile;
  /**
   * Lists the optimized graph, one operator to a line. The text is for people to read, and its
   * format may change.
   */
  describe(): string;
  /**
   * Prepares for many runs with the same shapes, which then copy nothing. `shapes` gives each
   * input's shape. You may leave out an input whose shape the model fixes. It takes only
   * tensors of numbers.
   */
  bind(shapes?: Readonly<Record<string, readonly number[]>>, options?: RunOptions): Binding;
  /**
   * Keeps state, such as a key-value cache, in the engine from one run to the next. `carry` says
   * which output feeds which input: with `{ stateN: "state" }`, the output `stateN` becomes the
   * input `state` of the next run.
   */
  stateful(carry: Readonly<Record<string, string>>, options?: RunOptions): StatefulModel<Results>;
}
