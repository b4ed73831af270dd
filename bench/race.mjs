// A machine's speed can swing twofold within a minute. Short rounds in turn expose every contender
// to the same swings, so the ratio of two medians holds still when neither of them does.

const roundMilliseconds = 20;

// V8 optimizes in the background, which takes a while for a module as large as a peer's.
const warmUp = { rounds: 5, milliseconds: 3000 };

/**
 * The mean time of a call, over one round.
 * @param {() => unknown} run
 */
async function timeRound(run) {
  const start = performance.now();
  for (let calls = 0, batch = 1; ; ) {
    for (let i = 0; i < batch; i++) {
      const result = run();
      // An engine that answers at once must not pay for a turn of the event loop.
      if (result instanceof Promise) await result;
    }
    calls += batch;
    const elapsed = performance.now() - start;
    if (elapsed >= roundMilliseconds) return elapsed / calls;
    // In a page, reading the clock takes about as long as a small call.
    if (elapsed < roundMilliseconds / 20) batch *= 2;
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
 * @param {number} rounds
 */
export async function race(runs, rounds) {
  const lanes = Object.entries(runs).map(([name, run]) => {
    return { name, run, times: /** @type {number[]} */ ([]) };
  });
  const warmAt = performance.now() + warmUp.milliseconds;
  for (let round = 0; round < warmUp.rounds || performance.now() < warmAt; round++) {
    for (const { run } of lanes) await timeRound(run);
  }
  for (let round = 0; round < rounds; round++) {
    for (const { run, times } of lanes) times.push(await timeRound(run));
  }
  return Object.fromEntries(lanes.map(({ name, times }) => [name, median(times)]));
}
