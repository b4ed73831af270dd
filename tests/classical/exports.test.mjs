// Tests that models exported from scikit-learn, XGBoost and LightGBM predict as those libraries do.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { classicalFolder } from "../../scripts/lib/classical_models.mjs";
import { assertClose, runOnCpu } from "../support/engine.mjs";

const folder = await classicalFolder();
const names = readdirSync(folder)
  .filter((file) => file.endsWith(".onnx"))
  .map((file) => file.replace(".onnx", ""));

const withNaN = (values) => values.map((value) => value ?? Number.NaN);

function feedOf({ map, type, shape, values }) {
  if (map) return map;
  if (type === "string") return { type, shape, data: values };
  if (type === "int64") return { type, shape, data: BigInt64Array.from(values, BigInt) };
  const array = type === "float32" ? Float32Array : Float64Array;
  return { type, shape, data: array.from(withNaN(values)) };
}

/** The elements of a tensor, or of a sequence of tensors or maps. */
function elementsOf(output) {
  if (Array.isArray(output)) return output.flatMap(elementsOf);
  return output instanceof Map ? [...output.values()] : [...output.data];
}

/** The libraries' classes are sorted, and so are the columns of their probabilities. */
function sortedByKey(output) {
  if (!Array.isArray(output) || !(output[0] instanceof Map)) return output;
  return output.map((row) => new Map([...row].sort(([a], [b]) => (a < b ? -1 : 1))));
}

test("there are at least 60 exports", () => assert.ok(names.length >= 60));

for (const name of names) {
  test(name, async () => {
    const record = JSON.parse(readFileSync(join(folder, `${name}.json`), "utf8"));
    const feeds = Object.entries(record.feeds).map(([input, value]) => [input, feedOf(value)]);
    const bytes = readFileSync(join(folder, `${name}.onnx`));
    const outputs = Object.values(await runOnCpu({ bytes, feeds: Object.fromEntries(feeds) }));
    record.expected.forEach(({ type, values }, i) => {
      const actual = elementsOf(sortedByKey(outputs[i]));
      if (type === "string") assert.deepEqual(actual, values);
      else assertClose(actual, withNaN(values), record.tolerance, record.tolerance);
    });
  });
}
