// A small graph that must run wholly on the GPU, and give what the CPU gives.
import assert from "node:assert/strict";
import { test } from "node:test";
import { assertValues } from "../backend/run_case.mjs";
import { runOnCpu } from "../support/engine.mjs";
import { isLong } from "../support/extent.mjs";
import { runOnGpu } from "./dawn.mjs";
import { trace } from "./trace.mjs";

/** How each operand reaches the graph. Each is other code in the engine, or in a shader. */
const forms = {
  fed: () => "fed",
  "with constants": (i) => (i === 0 ? "fed" : "constant"),
  // The CPU would slice indices and masks.
  "at odd offsets": (_, { type }) => (/int32|int64|bool/.test(type) ? "fed" : "shifted"),
};

/** A flat tensor with three more elements in front, which a Slice then passes over. */
function shifted({ type, data }) {
  const longer = new data.constructor(data.length + 3);
  longer.fill(data[0]).set(data, 3);
  return { type, shape: [longer.length], data: longer };
}

function modelOf(operands, build, wayOf, opset) {
  const feeds = {};
  operands.forEach((operand, i) => {
    if (!operand || wayOf(i, operand) === "constant") return;
    feeds[`x${i}`] = wayOf(i, operand) === "shifted" ? shifted(operand) : operand;
  });
  const inputs = Object.entries(feeds).map(([name, { type, shape }]) => [name, [type, shape]]);

  function outputsOf(op) {
    const values = operands.map((operand, i) => {
      if (!operand || wayOf(i, operand) === "constant") return operand;
      if (wayOf(i, operand) === "fed") return `x${i}`;
      const rest = op("Slice", `x${i}`, [3], [operand.data.length + 3]);
      return op("Reshape", rest, operand.shape, { allowzero: 1 });
    });
    return Object.fromEntries([build(op, ...values)].flat().map((name, i) => [`y${i}`, name]));
  }
  return { bytes: trace(Object.fromEntries(inputs), outputsOf, opset), feeds };
}

async function check(model, { rtol = 1e-4, atol = 1e-5, precision, compare, isFlat }) {
  const expected = await runOnCpu(model, { precision });
  const { data } = expected.y0;
  const varies = data.length === 1 || data.some((value) => !Object.is(value, data[0]));
  assert.ok(isFlat || varies, "the case shows nothing");
  const { result, placement, dispatches, readbacks } = await runOnGpu(model, { precision });
  for (const [name, wanted] of Object.entries(expected)) {
    const actual = result[name];
    assert.deepEqual([name, actual.type, actual.shape], [name, wanted.type, wanted.shape]);
    try {
      if (compare) compare(actual, wanted);
      else assertValues([[actual, wanted]], { rtol, atol });
    } catch (cause) {
      throw new Error(`${name}: ${cause.message.slice(0, 400)}`, { cause });
    }
  }
  assert.deepEqual(placement, []);
  assert.ok(dispatches > 0, "the GPU did nothing");
  assert.equal(readbacks, 1);
}

// The quick suite deals the cases out to its set-ups of the GPU, in one form each.
const [hand, hands] = (process.env.FOURLANE_SHARE ?? "0/1").split("/").map(Number);
let dealt = 0;

/**
 * `build(op, ...values)` gets the operands as values of the graph, and returns one or more results.
 * `operands` may be a function, if they are large.
 *
 * The options are `rtol` and `atol`, or else `compare(actual, expected)`; `precision`; `opset`;
 * `forms`, to use just those; `isFlat`, if all results may be equal; `everywhere`, for a case in
 * which drivers are known to differ; and `isSlow`, to leave it to the long suite.
 */
export function agree(title, operands, build, options = {}) {
  const turn = dealt++;
  const names = options.forms ?? Object.keys(forms);
  const isQuick = !options.isSlow && (options.everywhere || turn % hands === hand);
  const quickForms = isQuick ? [names[Math.floor(turn / hands) % names.length]] : [];
  for (const form of isLong ? names : quickForms) {
    if (isLong && form === "with constants" && operands.length === 1) continue;
    test(`${title}, ${form}`, () => {
      const tensors = typeof operands === "function" ? operands() : operands;
      return check(modelOf(tensors, build, forms[form], options.opset), options);
    });
  }
}

/** For a case of one node. */
export const node =
  (type, attributes = {}) =>
  (op, ...values) =>
    op(type, ...values, attributes);

/** For results that are only moved, whose bits must be kept. */
export function sameBits(actual, expected) {
  const bytesOf = ({ data }) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  const [ours, theirs] = [bytesOf(actual), bytesOf(expected)];
  const at = theirs.findIndex((byte, i) => byte !== ours[i]);
  assert.equal(at, -1, `byte ${at} is ${ours[at]}, not ${theirs[at]}`);
}

/** Around the widths of a vector, a subgroup and a workgroup. */
export const awkwardSizes = [1, 3, 4, 5, 63, 64, 65, 257];

export const largestFloat = 3.4028234663852886e38;

export const shown = (value) => JSON.stringify(value).replaceAll('"', "");
