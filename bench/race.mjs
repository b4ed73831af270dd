// Times calls that run in this process or page.
import { alternate, letWorkersSleep } from "./alternate.mjs";

const roundMilliseconds = 20;

// V8 optimizes in the background, which takes a while for a module as large as a peer's.
export const warmUp = { rounds: 5, milliseconds: 3000 };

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

/**
 * Comes before a contender's round, so that no other's workers are spinning.
 * @param {() => unknown} run
 * @param {number} threads
 */
export async function wakeOwnWorkers(run, threads) {
  if (threads === 1) return;
  await letWorkersSleep();
  // Its own workers slept too, and a round is too short to hide their waking.
  await run();
}

/**
 * Returns each contender's median time for a call, in milliseconds.
 * @param {Record<string, () => unknown>} runs
 * @param {{ rounds: number, threads: number }} options
 */
export async function race(runs, { rounds, threads }) {
  const warmAt = performance.now() + warmUp.milliseconds;
  for (let round = 0; round < warmUp.rounds || performance.now() < warmAt; round++) {
    for (const run of Object.values(runs)) await timeRound(run);
  }
  return alternate(Object.keys(runs), rounds, async (contender) => {
    const run = runs[contender];
    await wakeOwnWorkers(run, threads);
    return timeRound(run);
  });
}
