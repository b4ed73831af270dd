import { copyOf } from "../base/arrays.ts";
import { disposeKey, type Resource } from "../base/disposable.ts";
import { FourlaneError } from "../base/errors.ts";
import type { DataType, Tensor, TensorLike } from "../base/tensor.ts";
import type { Runtime } from "../wasm/runtime.ts";
import { type Profile, profileOf } from "./profile.ts";
import type { Session } from "./session.ts";

/** A model, with the state that some of its outputs carry to its inputs from run to run. */
export interface StatefulModel extends Resource {
  /**
   * As the model's `run`, without the carried outputs. A carried input starts as zeros: empty along
   * an axis that grows, and with the sizes that the other feeds have for its other names. Feeding
   * it replaces its state. Apart from that, a run that throws changes no state.
   */
  run(feeds: Readonly<Record<string, TensorLike>>): Record<string, Tensor>;
  /** Runs once, which moves the state on, and times each step. */
  profile(feeds: Readonly<Record<string, TensorLike>>): Profile;
  /** A copy of what this carried input gets in the next run. */
  state(input: string): Tensor;
  /** Forgets the state. Its memory is kept for the next runs. */
  reset(): void;
}

/** What the model does for it. */
export interface StatefulHost {
  /** Reads the feeds, and only then asks for the session to put them in. */
  feed(feeds: unknown, getSession: () => Session): Session;
  run(session: Session): Record<string, Tensor>;
  input(name: unknown): { position: number; type: DataType };
  onDispose(): void;
}

/** Takes over `session`. */
export function createStateful(
  runtime: Runtime,
  session: Session,
  host: StatefulHost,
): StatefulModel {
  let isDisposed = false;
  const living = (): Session => {
    if (!isDisposed && !runtime.isDisposed) return session;
    throw new FourlaneError("disposed", "the stateful model, its model or its engine is disposed");
  };
  const dispose = (): void => {
    if (isDisposed) return;
    isDisposed = true;
    session.free();
    host.onDispose();
  };
  return {
    run: (feeds) => host.run(host.feed(feeds, living)),
    profile: (feeds) => profileOf(runtime, host.feed(feeds, living).address),
    state(input) {
      const { position, type } = host.input(input);
      const { shape, data } = living().state(position, type);
      return { type, shape: [...shape], data: copyOf(type, data) } as Tensor;
    },
    reset: () => living().forgetStates(),
    dispose,
    [disposeKey]: dispose,
  };
}
