import { disposeKey, type Resource } from "../base/disposable.ts";
import { FourlaneError } from "../base/errors.ts";
import { quoted } from "../base/messages.ts";
import { elementCount } from "../base/shape.ts";
import type { ElementType, Tensor, TensorInfo } from "../base/tensor.ts";
import type { Runtime } from "../wasm/runtime.ts";
import type { HeapTensor } from "./heap_tensor.ts";
import type { Session } from "./session.ts";

/**
 * A model's inputs and outputs as views of the engine's memory, so that a run copies and allocates
 * nothing. Read `data` again before each run, because a view goes stale when the memory grows.
 */
export interface Binding extends Resource {
  /**
   * Write each input into its `data`. The inputs start as zeros, and keep their contents from run
   * to run.
   */
  readonly inputs: Readonly<Record<string, Readonly<Tensor>>>;
  /** Read each result from its `data`. The next run overwrites it. */
  readonly outputs: Readonly<Record<string, Readonly<Tensor>>>;
  /**
   * Runs the model. It throws a `staleView` error if the memory has grown since you last read an
   * input's `data`, because what you wrote there may be lost.
   */
  run(): void;
}

export interface BoundInput {
  info: TensorInfo;
  position: number;
  shape: readonly number[];
}

export function checkBindable({ name, type, container }: TensorInfo<ElementType>): void {
  if (container || type === "string")
    throw new FourlaneError(
      "unsupported",
      `bind takes only tensors of numbers, which ${quoted(name)} is not`,
    );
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

  const tensorOf = ({ name, type }: TensorInfo, locate: () => HeapTensor): [string, Tensor] => {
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
    const onHeap = session.stage(position, info.type, shape);
    const { buffer, byteLength } = runtime.view(info.type, onHeap.address, elementCount(shape));
    new Uint8Array(buffer, onHeap.address, byteLength).fill(0);
    return { info, onHeap };
  });
  const inputs = staged.map(({ info, onHeap }) => tensorOf(info, () => onHeap));

  let results = session.pinOutputs();
  const outputs = session.outputs.map((info, i) =>
    tensorOf(info, () => {
      // Where the values of the inputs decide the shapes, only a run can tell them.
      results ??= session.run();
      return results[i] as HeapTensor;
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
      for (const { info, onHeap } of staged) {
        if (!onHeap.isStale) continue;
        throw new FourlaneError(
          "staleView",
          `the engine's memory grew, so writes to the old view of input ${quoted(info.name)} may be lost. Read its data again, and write to that`,
        );
      }
      results = runtime.withRoom(() => session.run());
    },
    dispose,
    [disposeKey]: dispose,
  };
}
