// Chooses an order for a module's functions in which gzip finds more repeats.

/** gzip's shortest matches that pay are about this long. */
const runLength = 4;

/** After this many bytes, a function draws similar ones half as strongly. The window is 32 KB. */
const halfLife = 20_000;

/**
 * For each function, and each distinct run of its bytes: all the functions that have that run.
 * @param {Buffer[]} bodies
 */
function sharersOfRuns(bodies) {
  /** @type {Map<number, number[]>} */
  const byRun = new Map();
  return bodies.map((body, index) => {
    const runs = new Set();
    for (let at = 0; at + runLength <= body.length; at++) runs.add(body.readIntLE(at, runLength));
    return [...runs].map((run) => {
      const sharers = byRun.get(run) ?? [];
      sharers.push(index);
      byRun.set(run, sharers);
      return sharers;
    });
  });
}

/**
 * Each next function is the one with the largest share of rare runs that were placed lately.
 * @param {Buffer[]} bodies
 * @returns {number[]} Positions in `bodies`.
 */
export function orderBySimilarity(bodies) {
  const runs = sharersOfRuns(bodies);
  const pull = new Float64Array(bodies.length);
  /** @param {number} index */
  const scoreOf = (index) => pull[index] / (runs[index].length + 2);
  const left = new Set(bodies.keys());
  const order = [];
  while (left.size > 0) {
    const next = [...left].reduce((best, each) => (scoreOf(each) > scoreOf(best) ? each : best));
    order.push(next);
    left.delete(next);
    // Only arithmetic that every Node rounds alike, so that the build can be reproduced.
    const fading = 1 / (1 + bodies[next].length * (Math.LN2 / halfLife));
    for (const index of left) pull[index] *= fading;
    for (const sharers of runs[next]) {
      for (const index of sharers) pull[index] += 1 / sharers.length;
    }
  }
  return order;
}
