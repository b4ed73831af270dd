// A machine's speed can swing twofold within a minute. Short rounds in turn expose every contender
// to the same swings, so the ratio of two medians holds still when neither of them does.

const roundMilliseconds = 20;

/**
 * The mean time of a call, over one round.
 * @param {() => unknown} run
 */
async function timeRound(run) {
  const start = performance.now();
  for (let calls = 1; ; calls++) {
    const result = run();
    // An engine that answers at once must not pay for a turn of the event loop.
    if (result instanceof Promise) await result;
    const elapsed = performance.now() - start;
    if (elapsed >= roundMilliseconds) return elapsed / calls;
  }
}

/** @param {number[]} values */
function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/**
 * Returns each contender's median time for a call, in milliseconds.
 * @param {Record<string, () => unknown>} runs
 * @param {number} rounds Timed after a third as many that let V8 optimize the code.
 */
export async function race(runs, rounds) {
  const lanes = Object.entries(runs).map(([name, run]) => {
    return { name, run, times: /** @type {number[]} */ ([]) };
  });
  for (let round = -Math.ceil(rounds / 3); round < rounds; round++) {
    for (const { run, times } of lanes) {
      const time = await timeRound(run);
      if (round >= 0) times.push(time);
    }
  }
  return Object.fromEntries(lanes.map(({ name, times }) => [name, median(times)]));
}
