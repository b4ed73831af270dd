import type { Address, ProfileSink } from "../wasm/exports.ts";
import type { Runtime } from "../wasm/runtime.ts";

/**
 * One operator of the optimized graph. An operator that takes no work, such as a reshape, has no
 * step.
 */
export interface ProfileStep {
  /**
   * The name of the model's node that the step came from. Other nodes may have been fused into it.
   */
  name: string;
  /** That node's operator, such as "Conv". */
  opType: string;
  /** The name of what really ran, as `describe` prints it. */
  kernel: string;
  /**
   * The shape of the step's first result, as it is stored. An image may be stored channels-last.
   */
  shape: number[];
  /** The time that the step took. */
  milliseconds: number;
}

/** Where the time of a run goes. */
export interface Profile {
  /** The time of all the steps together. */
  milliseconds: number;
  /** The steps, in the order in which they ran. */
  steps: ProfileStep[];
  /** The memory that the model's constants take, once they are packed for its kernels. */
  weightBytes: number;
  /** The memory that the run's inputs and all its results take, the intermediate ones included. */
  activationBytes: number;
}

/** Runs a session whose inputs are in place. */
export function profileOf(runtime: Runtime, session: Address): Profile {
  const steps: ProfileStep[] = [];
  let total = 0;
  const sink: ProfileSink = {
    weightBytes: 0,
    activationBytes: 0,
    now: () => (globalThis.performance ?? Date).now(),
    add(name, opType, kernel, rank, milliseconds) {
      const shape = [...runtime.words.subarray(runtime.mailbox, runtime.mailbox + rank)];
      steps.push({ name, opType, kernel, shape, milliseconds });
      total += milliseconds;
    },
  };
  runtime.checkRun(() => runtime.wasm.profile(session, sink));
  return {
    milliseconds: total,
    steps,
    weightBytes: sink.weightBytes,
    activationBytes: sink.activationBytes,
  };
}
