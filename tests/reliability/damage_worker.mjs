// Tries damaged copies in a thread of its own, so that a hang can be seen and ended.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { parentPort, workerData } from "node:worker_threads";
import { FourlaneError, init } from "fourlane";
import { damager } from "./damage.mjs";

const { path, feeds, count } = workerData;
const file = readFileSync(path);
const damaged = damager(file);
const engine = await init({ threads: 1, maxMemoryBytes: 256e6 });
const witness = engine.loadSync(file);
const expected = witness.run(feeds);

for (let seed = 0; seed < count; seed++) {
  let model;
  try {
    model = engine.loadSync(damaged(seed));
    model.run(feeds);
    parentPort.postMessage("a result");
  } catch (error) {
    if (!(error instanceof FourlaneError)) throw error;
    assert.doesNotMatch(error.message, /\p{Cc}/u);
    parentPort.postMessage(error.code);
  }
  model?.dispose();
}
assert.deepEqual(witness.run(feeds), expected, "a damaged model has changed another");
