// Times calls. It is JavaScript because bench/ imports it without a build, in Node and in pages.

/** @param {readonly number[]} values */
export function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  const [below = NaN, above = NaN] = [sorted[(sorted.length - 1) >> 1], sorted[sorted.length >> 1]];
  return (below + above) / 2;
}

/**
 * Returns the milliseconds of each run. Without a count of `runs`, it goes on for about
 * `milliseconds`. It always runs at least once.
 * @param {() => unknown} run
 * @param {{ runs?: number | undefined, milliseconds?: number }} extent
 */
export async function timeRuns(run, { runs, milliseconds = 0 }) {
  const times = [];
  const end = performance.now() + milliseconds;
  do {
    const start = performance.now();
    const result = run();
    if (result instanceof Promise) await result;
    times.push(performance.now() - start);
  } while (runs === undefined ? performance.now() < end : times.length < runs);
  return times;
}

/**
 * Like `timeRuns`, for a page, whose clock may tick only once a millisecond. Each time is the mean
 * of a batch of runs that spans many ticks.
 * @param {() => unknown} run
 * @param {number} milliseconds
 */
export async function timeBatches(run, milliseconds) {
  const shortestBatch = 20;
  const times = [];
  const end = performance.now() + milliseconds;
  for (let runs = 1; times.length === 0 || performance.now() < end; ) {
    const start = performance.now();
    for (let i = 0; i < runs; i++) {
      const result = run();
      if (result instanceof Promise) await result;
    }
    const elapsed = performance.now() - start;
    if (elapsed < shortestBatch) runs *= 2;
    else times.push(elapsed / runs);
  }
  return times;
}

/** V8 optimizes the engine during its first runs. @param {() => unknown} run */
export const warmUp = (run) => timeRuns(run, { milliseconds: 300 });
