// Sums up profiles.

import type { ModelFeed } from "../base/values.ts";
import type { Profile } from "../model/profile.ts";
import { timeRuns } from "./timing.mjs";

/** Each step's mean time over several runs, since a page's clock is too coarse for one. */
export async function meanProfile(
  model: { profile(feeds: Record<string, ModelFeed>): Profile | Promise<Profile> },
  feeds: Record<string, ModelFeed>,
  runs?: number,
): Promise<Profile> {
  const mean = await model.profile(feeds);
  let count = 1;
  const add = async (): Promise<void> => {
    const { steps, milliseconds } = await model.profile(feeds);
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
