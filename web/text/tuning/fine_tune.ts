// `fineTune`, in the caller's thread. It trains in a worker with an engine of its own, since ending
// that worker stops a step at once, and gives its memory back.

import { FourlaneError } from "../../base/errors.ts";
import { checkedSignal, checkNotAborted, untilAborted } from "../../io/abort.ts";
import { spawn, type Thread } from "../../io/workers.ts";
import { workerFailure } from "../../worker/failure.ts";
import type { InTurn, Slot } from "../slot.ts";
import { carrying, disposed, useAdapter } from "./adapters.ts";
import {
  checkedExamples,
  checkedOptions,
  type FineTuneOptions,
  type FineTuneResult,
} from "./options.ts";
import type { TuningJob, TuningNotice } from "./protocol.ts";

const script = "tuning_host.js";

/** `onStep` is given the result so far. */
async function trainInWorker(
  slot: Slot,
  job: TuningJob,
  { signal, onProgress }: FineTuneOptions,
  onStep: (result: FineTuneResult) => void,
): Promise<void> {
  let thread: Thread<TuningJob> | undefined;
  const listening = new AbortController();
  const training = new Promise<void>((resolve, reject) => {
    let epoch = { number: 0, steps: 0, sum: 0 };
    function receive(notice: TuningNotice): void {
      if (listening.signal.aborted || signal?.aborted) return;
      if ("error" in notice) throw new FourlaneError(notice.error.code, notice.error.message);
      if ("files" in notice) {
        slot.options.files = notice.files;
        return;
      }
      const { progress, adapter } = notice;
      if (progress.epoch !== epoch.number) epoch = { number: progress.epoch, steps: 0, sum: 0 };
      epoch.sum += progress.loss;
      onStep({ adapter, loss: epoch.sum / ++epoch.steps, steps: progress.step });
      onProgress?.(progress);
      if (progress.step === progress.steps) resolve();
    }
    function onMessage(notice: TuningNotice): void {
      try {
        receive(notice);
      } catch (error) {
        listening.abort();
        reject(error);
      }
    }
    const fail = (cause: unknown): void => reject(workerFailure(script, cause));
    slot.disposal.signal.addEventListener("abort", () => reject(disposed()), listening);
    if (slot.disposal.signal.aborted) return reject(disposed());
    try {
      thread = spawn(`./${script}`, slot.newTuningWorker, onMessage, fail);
    } catch (cause) {
      return fail(cause);
    }
    try {
      thread.postMessage(job);
      thread.ref?.();
    } catch (cause) {
      reject(
        new FourlaneError("badInput", "the option wasm cannot be sent to a worker", { cause }),
      );
    }
  });
  try {
    await untilAborted(training, signal);
  } finally {
    listening.abort();
    thread?.terminate();
  }
}

/** The signal ends the wait for a generation, but not a change that has begun. */
function useInTurn(
  slot: Slot,
  adapter: Uint8Array,
  inTurn: InTurn,
  signal: AbortSignal | undefined,
): Promise<void> {
  let change: Promise<void> | undefined;
  const turn = inTurn(() => {
    checkNotAborted(signal);
    change = useAdapter(slot, adapter);
    return change;
  });
  return untilAborted(turn, signal).catch((error) => change ?? Promise.reject(error));
}

export async function fineTune(
  slot: Slot,
  givenExamples: unknown,
  givenOptions: unknown,
  inTurn: InTurn,
): Promise<FineTuneResult> {
  const examples = checkedExamples(givenExamples);
  const { onProgress, resume = true, ...settings } = checkedOptions(givenOptions ?? {});
  const signal = checkedSignal(Object(givenOptions).signal);
  // An adapter that is on its way is the one to go on from.
  await untilAborted(
    inTurn(() => {}),
    signal,
  );
  const { file, cache, files = new Map(), threads, simd, wasm, maxMemoryBytes } = slot.options;
  const job: TuningJob = {
    ...{ place: slot.place, file, cache, files, adapter: resume ? slot.adapter : undefined },
    ...{ engine: { threads, simd, wasm, maxMemoryBytes }, examples, settings },
  };
  let result: FineTuneResult | undefined;
  try {
    await trainInWorker(slot, job, { signal, onProgress }, (soFar) => {
      result = soFar;
    });
    await useInTurn(slot, (result as FineTuneResult).adapter.slice(), inTurn, signal);
    return result as FineTuneResult;
  } catch (error) {
    throw carrying(error, result?.adapter);
  }
}
