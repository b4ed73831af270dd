// What the tests of the JavaScript API share.
import assert from "node:assert/strict";
import { FourlaneError, init, load } from "fourlane";

/** The options for the build that FOURLANE_SIMD names, on FOURLANE_THREADS threads. */
export const testedBuild = {
  simd: process.env.FOURLANE_SIMD,
  threads: Number(process.env.FOURLANE_THREADS ?? 1),
};

export function startEngine(options) {
  return init({ ...options, ...testedBuild });
}

/** Loads a model for a single run. */
export async function runOnCpu({ bytes, feeds }, options) {
  const model = await load(bytes, { ...testedBuild, ...options });
  try {
    return model.run(feeds);
  } finally {
    model.dispose();
  }
}

/** For assert.throws and assert.rejects. */
export function error(code, message = /./) {
  return (thrown) => {
    assert.ok(thrown instanceof FourlaneError, thrown);
    assert.equal(thrown.name, "FourlaneError");
    assert.equal(thrown.code, code, thrown.message);
    assert.match(thrown.message, message);
    return true;
  };
}

/** NaN matches only NaN, and an infinity only itself. */
export function assertClose(actual, expected, rtol = 1e-5, atol = 1e-7) {
  assert.equal(actual.length, expected.length);
  for (let i = 0; i < expected.length; i++) {
    const [a, b] = [Number(actual[i]), Number(expected[i])];
    const isClose = Number.isFinite(b)
      ? Math.abs(a - b) <= rtol * Math.abs(b) + atol
      : Object.is(a, b);
    if (!isClose) assert.fail(`element ${i} is ${a}, not ${b}`);
  }
}

/** A tensor as plain values, for deepEqual. */
export const plain = ({ type, shape, data }) => [type, shape, Array.from(data, Number)];
