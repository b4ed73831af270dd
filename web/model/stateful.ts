import { disposeKey, type Resource } from "../base/disposable.ts";
import { FourlaneError } from "../base/errors.ts";
import type { Tensor, TensorInfo } from "../base/tensor.ts";
import type { FeedsOf, ResultsOf, ValueOf } from "../base/values.ts";
import type { Runtime } from "../wasm/runtime.ts";
import { type Profile, profileOf } from "./profile.ts";
import type { Session } from "./session.ts";

/** A model that keeps state between runs: some of its outputs are fed back to its inputs. */
export interface StatefulModel<Results = unknown> extends Resource {
  /**
   * Runs the model, and keeps the state outputs for the next run instead of returning them. Usually
   * you need not feed a state on the first run: it starts as zeros. For a cache of shape
   * `[batch, 3, past, 64]`, `past` starts at 0, and `batch` is taken from your other inputs.
   * Feeding a state replaces it. Apart from that, a run that throws leaves every state as it was.
   */
  run(feeds: FeedsOf<Results>): ResultsOf<Results>;
  /** Runs the model once, and times each step. This advances the state, as `run` does. */
  profile(feeds: FeedsOf<Results>): Profile;
  /** Returns a copy of the state that this input will get in the next run. */
  state(input: string): ValueOf<Results>;
  /** Forgets the state, so that the next run is like the first. The memory is kept for reuse. */
  reset(): void;
}

/** The parts of LoadedModel that a stateful model needs. */
export interface StatefulHost {
  /** These two read the feeds, and only then ask for the session to put them in. */
  feed(feeds: unknown, getSession: () => Session): Session;
  run(feeds: unknown, getSession: () => Session): Record<string, Tensor>;
  input(name: unknown): { position: number; port: TensorInfo };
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
    run: (feeds) => host.run(feeds, living),
    profile: (feeds) => profileOf(runtime, host.feed(feeds, living).address),
    state(input) {
      const { position, port } = host.input(input);
      return living().state(position, port);
    },
    reset: () => living().forgetStates(),
    dispose,
    [disposeKey]: dispose,
  };
}
