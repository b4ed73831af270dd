import { type DataArray, elementCount } from "./arrays.ts";
import { disposeKey, type Resource } from "./disposable.ts";
import { FourlaneError } from "./errors.ts";
import { quoted } from "./messages.ts";
import type { Runtime } from "./runtime.ts";
import type { Placed, Session } from "./session.ts";
import type { Tensor, TensorInfo } from "./tensor.ts";

/**
 * Inputs and outputs that are views of the engine's memory, so that a run copies and allocates
 * nothing. Read `data` anew for each run: when the memory grows, older views are detached.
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

/** The last view that was handed out for a tensor. */
interface Lease {
  readonly info: TensorInfo;
  place?: Placed;
  buffer?: ArrayBuffer;
  data?: DataArray;
}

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

  const tensorOf = (lease: Lease, locate: () => Placed): [string, Tensor] => {
    const { name, type } = lease.info;
    const tensor = {
      type,
      get shape() {
        checkAlive();
        return [...locate().shape];
      },
      get data() {
        checkAlive();
        const place = locate();
        if (lease.place !== place || lease.buffer !== runtime.words.buffer) {
          lease.data = runtime.view(type, place.address, elementCount(place.shape));
          lease.place = place;
          lease.buffer = runtime.words.buffer;
        }
        return lease.data;
      },
    };
    return [name, Object.freeze(tensor) as Tensor];
  };

  const leases: Lease[] = [];
  const inputs = bound.map(({ info, position, shape }) => {
    const place = { address: session.stage(position, shape), shape: [...shape] };
    const { buffer, byteLength } = runtime.view(info.type, place.address, elementCount(shape));
    new Uint8Array(buffer, place.address, byteLength).fill(0);
    const lease = { info };
    leases.push(lease);
    return tensorOf(lease, () => place);
  });

  const results: Placed[] = [];
  const compute = (): void => {
    session.run();
    session.readOutputs(results);
  };
  const hasPosted = runtime.check(runtime.wasm.pinOutputs(session.address)) > 1;
  if (hasPosted) session.readOutputs(results);
  const outputs = session.outputs.map((info, i) =>
    tensorOf({ info }, () => {
      // Where the values of the inputs decide the shapes, only a run can tell them.
      if (results.length === 0) compute();
      return results[i] as Placed;
    }),
  );

  const dispose = (): void => {
    if (isDisposed) return;
    isDisposed = true;
    runtime.closeBinding(session.address);
    onDispose();
  };
  runtime.openBinding();
  return {
    inputs: Object.freeze(Object.fromEntries(inputs)),
    outputs: Object.freeze(Object.fromEntries(outputs)),
    run() {
      checkAlive();
      for (const { info, buffer } of leases) {
        if (buffer === undefined || buffer === runtime.words.buffer) continue;
        throw new FourlaneError(
          "staleView",
          `the engine's memory grew, so writes to the old view of input ${quoted(info.name)} were lost. Read its data again, and write to that`,
        );
      }
      compute();
    },
    dispose,
    [disposeKey]: dispose,
  };
}
