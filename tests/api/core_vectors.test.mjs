// tests/data/core-vectors.json through engine.ops. docs/development.md describes the file.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { assertClose, error, startEngine } from "../support/engine.mjs";

const { ops } = await startEngine();
const cases = JSON.parse(readFileSync(new URL("../data/core-vectors.json", import.meta.url)));
const typeOf = (name) => ({ f32: "float32", f16: "float16", bf16: "bfloat16" })[name] ?? name;

function fromHalf(bits, mantissaBits) {
  const top = 0x7fff >> mantissaBits;
  const exponent = (bits >> mantissaBits) & top;
  const fraction = (bits % 2 ** mantissaBits) / 2 ** mantissaBits;
  const finite = (exponent > 0 ? 1 + fraction : 2 * fraction) * 2 ** (exponent - (top >> 1));
  return (bits >> 15 ? -1 : 1) * (exponent < top ? finite : fraction > 0 ? Number.NaN : Infinity);
}

function valuesOf({ type, data }) {
  const mantissaBits = { float16: 10, bfloat16: 7 }[type];
  return Array.from(data, (each) => (mantissaBits ? fromHalf(each, mantissaBits) : each));
}

function call({ op, attrs, inputs, outputs }) {
  const tensors = Object.entries(inputs).map(([name, { type, shape, data }]) => [
    name,
    {
      type: typeOf(type),
      shape,
      data: data.map((each) => (type === "int64" ? BigInt(each) : Number(each))),
    },
  ]);
  const { x, y, dy, labels, dLoss, offsets, ...optional } = Object.fromEntries(tensors);
  const options = { ...attrs, ...optional };
  if (typeof options.padValue === "string") options.padValue = Number(options.padValue);
  if (y) options.from = "output";
  if (outputs.maxIndex) options.withIndex = true;
  const result = ops[op](...[x, y, dy, labels, dLoss, offsets].filter(Boolean), options);
  return result.data ? { [Object.keys(outputs)[0]]: result } : result;
}

test("all 120 cases are there", () => assert.equal(cases.length, 120));

for (const one of cases) {
  test(one.name, () => {
    if (one.error) return assert.throws(() => call(one), error(one.error));
    const results = call(one);
    assert.deepEqual(Object.keys(results).sort(), Object.keys(one.outputs).sort());
    for (const [name, { type, shape, data, rtol, atol }] of Object.entries(one.outputs)) {
      assert.deepEqual([results[name].type, results[name].shape], [typeOf(type), shape]);
      let expected = data.map(Number);
      if (rtol === 0 && atol === 0 && /f\d/.test(type)) {
        // The first of a sequence of one is that value, rounded to the type.
        const stored = { type: typeOf(type), shape: [1, data.length], data: expected };
        expected = valuesOf(ops.sequencePool(stored, [0, 1], { mode: "first" }));
      }
      assertClose(valuesOf(results[name]), expected, rtol, atol);
    }
  });
}
