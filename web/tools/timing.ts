import type { Model, Profile, TensorLike } from "../core.ts";

export interface Timing {
  runs: number;
  /** In milliseconds. */
  median: number;
  fastest: number;
  slowest: number;
}

export function timingOf(times: readonly number[]): Timing {
  const sorted = [...times].sort((a, b) => a - b);
  const at = (position: number): number => sorted[position] ?? NaN;
  const last = sorted.length - 1;
  const median = (at(last >> 1) + at((last + 1) >> 1)) / 2;
  return { runs: sorted.length, median, fastest: at(0), slowest: at(last) };
}

/** The milliseconds of each run, for `extent.runs`, or else for about that long and at least once. */
export async function timeRuns(
  run: () => unknown,
  extent: { runs?: number | undefined; milliseconds: number },
): Promise<number[]> {
  const times: number[] = [];
  const end = performance.now() + extent.milliseconds;
  do {
    const start = performance.now();
    const result = run();
    if (result instanceof Promise) await result;
    times.push(performance.now() - start);
  } while (extent.runs === undefined ? performance.now() < end : times.length < extent.runs);
  return times;
}

/** V8 optimizes the engine during its first runs. */
export const warmUp = (run: () => unknown): Promise<unknown> =>
  timeRuns(run, { milliseconds: 300 });

/** Each step's mean time over several runs, since a page's clock is too coarse for one. */
export async function meanProfile(
  model: Model,
  feeds: Record<string, TensorLike>,
  runs?: number,
): Promise<Profile> {
  const mean = model.profile(feeds);
  let count = 1;
  const add = (): void => {
    const { steps, milliseconds } = model.profile(feeds);
    // Random operators can lead a run down another path.
    if (steps.length !== mean.steps.length) return;
    count++;
    mean.milliseconds += (milliseconds - mean.milliseconds) / count;
    mean.steps.forEach((step, i) => {
      step.milliseconds += ((steps[i]?.milliseconds ?? 0) - step.milliseconds) / count;
    });
  };
  if (runs !== 1) await timeRuns(add, { runs: runs && runs - 1, milliseconds: 300 });
  return mean;
}

export interface KernelTime {
  kernel: string;
  steps: number;
  milliseconds: number;
}

/** The slowest first. */
export function byKernel({ steps }: Profile): KernelTime[] {
  const sums = new Map<string, KernelTime>();
  for (const { kernel, milliseconds } of steps) {
    const sum = sums.get(kernel) ?? { kernel, steps: 0, milliseconds: 0 };
    sums.set(kernel, {
      kernel,
      steps: sum.steps + 1,
      milliseconds: sum.milliseconds + milliseconds,
    });
  }
  return [...sums.values()].sort((a, b) => b.milliseconds - a.milliseconds);
}
