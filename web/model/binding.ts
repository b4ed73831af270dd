import { disposeKey, type Resource } from "../base/disposable.ts";
import { FourlaneError } from "../base/errors.ts";
import { quoted } from "../base/messages.ts";
import { elementCount } from "../base/shape.ts";
import type { Tensor, TensorInfo } from "../base/tensor.ts";
import type { Runtime } from "../wasm/runtime.ts";
import type { Place } from "./heap_tensor.ts";
import type { Session } from "./session.ts";

/**
 * Inputs and outputs that are views of the engine's memory, so that a run copies and allocates
 * nothing. Read `data` anew for each run: when the memory grows, older views are stale.
 */
export interface Binding extends Resource {
  /** Write into their `data`. They start as zeros, and keep their contents from run to run. */
  readonly inputs: Readonly<Record<string, Readonly<Tensor>>>;
  /** Each run overwrites their `data`. */
  readonly outputs: Readonly<Record<string, Readonly<Tensor>>>;
  /** Throws `staleView` if an input's `data` was last read before the memory grew. */
  run(): void;
}

export interface BoundInput {
  info: TensorInfo;
  position: number;
  shape: readonly number[];
}

/** A view that the caller holds keeps its session from being collected. */
const owners = new WeakMap<object, Session>();

/** Takes over `session` if it succeeds. `onDispose` is called once. */
export function createBinding(
  runtime: Runtime,
  session: Session,
  bound: readonly BoundInput[],
  onDispose: () => void,
): Binding {
  let isDisposed = false;
  const checkAlive = (): void => {
    if (isDisposed || runtime.isDisposed) {
      throw new FourlaneError("disposed", "the binding, its model or its engine is disposed");
    }
  };

  const tensorOf = ({ name, type }: TensorInfo, locate: () => Place): [string, Tensor] => {
    let lastView: object | undefined;
    const tensor = {
      type,
      get shape() {
        checkAlive();
        return [...locate().shape];
      },
      get data() {
        checkAlive();
        const { data } = locate();
        if (data !== lastView) {
          runtime.bindings.noteViewsOf(session.address);
          owners.set(data, session);
          lastView = data;
        }
        return data;
      },
    };
    return [name, Object.freeze(tensor) as Tensor];
  };

  const staged = bound.map(({ info, position, shape }) => {
    const place = session.stage(position, info.type, shape);
    const { buffer, byteLength } = runtime.view(info.type, place.address, elementCount(shape));
    new Uint8Array(buffer, place.address, byteLength).fill(0);
    return { info, place };
  });
  const inputs = staged.map(({ info, place }) => tensorOf(info, () => place));

  let results = session.pinOutputs();
  const outputs = session.outputs.map((info, i) =>
    tensorOf(info, () => {
      // Where the values of the inputs decide the shapes, only a run can tell them.
      results ??= session.run();
      return results[i] as Place;
    }),
  );

  const dispose = (): void => {
    if (isDisposed) return;
    isDisposed = true;
    runtime.release(session, "closeBinding", session.address);
    onDispose();
  };
  runtime.openBinding(session, session.address);
  return {
    inputs: Object.freeze(Object.fromEntries(inputs)),
    outputs: Object.freeze(Object.fromEntries(outputs)),
    run() {
      checkAlive();
      for (const { info, place } of staged) {
        if (!place.isStale) continue;
        throw new FourlaneError(
          "staleView",
          `the engine's memory grew, so writes to the old view of input ${quoted(info.name)} may be lost. Read its data again, and write to that`,
        );
      }
      results = session.run();
    },
    dispose,
    [disposeKey]: dispose,
  };
}
