import type { Resource } from "../base/disposable.ts";
import type { Tensor, TensorInfo, TensorLike } from "../base/tensor.ts";
import type { Binding } from "./binding.ts";
import type { Profile } from "./profile.ts";
import type { StatefulModel } from "./stateful.ts";

export interface RunOptions {
  /** Computes only these outputs. Inputs that they do not need may be left out. */
  outputs?: readonly string[] | undefined;
}

/** A loaded model. */
export interface Model extends Resource {
  /** The inputs to feed. One that has a default value is not listed, but may be fed too. */
  readonly inputs: readonly TensorInfo[];
  /** The outputs, with the shapes that the model declares. */
  readonly outputs: readonly TensorInfo[];
  /** Runs the model, synchronously. The results are copies, and the caller's to keep. */
  run(feeds: Readonly<Record<string, TensorLike>>, options?: RunOptions): Record<string, Tensor>;
  /** Runs the model once, and times each step. The first runs of a process are slower than the rest. */
  profile(feeds: Readonly<Record<string, TensorLike>>, options?: RunOptions): Profile;
  /** The graph as it runs, an operator to a line. It is for people, and its form may change. */
  describe(): string;
  /**
   * Prepares for many runs with the same shapes, without copies. The shape of an input may be left
   * out where the model fixes it.
   */
  bind(shapes?: Readonly<Record<string, readonly number[]>>, options?: RunOptions): Binding;
  /**
   * Keeps some outputs in the engine, to feed the next run: a key-value cache, or a recurrent
   * state. `carry` names, for each such output, the input that it feeds.
   */
  stateful(carry: Readonly<Record<string, string>>, options?: RunOptions): StatefulModel;
}
