import type { Address, ProfileSink } from "../wasm/exports.ts";
import type { Runtime } from "../wasm/runtime.ts";

/** One operator of the optimized graph. Those that take no work, such as a reshape, are left out. */
export interface ProfileStep {
  /** The node of the model that it came from. Others may have been fused into it. */
  name: string;
  opType: string;
  /** What runs for it, as `describe` names it. */
  kernel: string;
  /** Of its first result, as that lies in memory: an image may be channels-last. */
  shape: number[];
  milliseconds: number;
}

/** Where the time of a run goes. */
export interface Profile {
  /** Of all steps together. */
  milliseconds: number;
  /** In the order in which they ran. */
  steps: ProfileStep[];
  /** The model's constants, as they are packed. */
  weightBytes: number;
  /** The memory for the run's inputs, and for all that it computes. */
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
  runtime.check(runtime.wasm.profile(session, sink));
  return {
    milliseconds: total,
    steps,
    weightBytes: sink.weightBytes,
    activationBytes: sink.activationBytes,
  };
}
