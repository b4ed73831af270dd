// A machine's speed can swing twofold within a minute. Short rounds in turn expose every contender
// to the same swings, so the ratio of two medians holds still when neither of them does.
import { median } from "../web/tools/timing.mjs";

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** onnxruntime's workers spin after a run, on cores that the next contender needs. */
export const letWorkersSleep = () => pause(100);

/**
 * Returns the median of each contender's samples.
 * @template {string} Name
 * @param {readonly Name[]} contenders
 * @param {number} rounds
 * @param {(contender: Name) => Promise<number>} sample
 */
export async function alternate(contenders, rounds, sample) {
  const series = contenders.map((name) => ({ name, samples: /** @type {number[]} */ ([]) }));
  for (let round = 0; round < rounds; round++) {
    for (const { name, samples } of series) samples.push(await sample(name));
  }
  return Object.fromEntries(series.map(({ name, samples }) => [name, median(samples)]));
}
