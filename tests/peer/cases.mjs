// Collects the cases of the folder of this name. Each is one node, on which two engines must agree.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { assertClose } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";
import { reseed } from "./tensors.mjs";

const cases = [];

/** Every way to take one value of each list. */
export function combinations(choices) {
  return Object.entries(choices).reduce(
    (sofar, [key, values]) =>
      sofar.flatMap((chosen) => values.map((value) => ({ ...chosen, [key]: value }))),
    [{}],
  );
}

function modelOf(op, { inputs, attributes, outputs = ["float32"], opset = 21, mlOpset }, isFed) {
  const named = (list, prefix) => list.map((each, i) => (each ? prefix + i : ""));
  const node = { op, inputs: named(inputs, "x"), outputs: named(outputs, "y"), attributes };
  const graph = { opset, mlOpset, nodes: [node], inputs: {}, outputs: {}, constants: {} };
  const feeds = {};
  node.inputs.forEach((name, i) => {
    if (name === "") return;
    (isFed(i) ? feeds : graph.constants)[name] = inputs[i];
    if (isFed(i)) graph.inputs[name] = [inputs[i].type, inputs[i].shape];
  });
  node.outputs.forEach((name, i) => {
    if (name !== "") graph.outputs[name] = [outputs[i]];
  });
  return { bytes: writeOnnx(graph), feeds };
}

function assertAgrees(actual, expected, floatTolerance = 1e-4) {
  for (const [name, { type, shape, data }] of Object.entries(expected)) {
    assert.deepEqual([name, actual[name].type, actual[name].shape], [name, type, shape]);
    const tolerance = { float32: floatTolerance, float64: floatTolerance ** 2 }[type] ?? 0;
    if (type === "string") assert.deepEqual(actual[name].data, data);
    else assertClose(actual[name].data, data, tolerance, tolerance);
  }
}

/**
 * A case has `inputs`, and may have `attributes`, an `opset`, an `mlOpset`, a `tolerance`, and the
 * types of its `outputs`. Null leaves an input or an output out.
 */
export function agree(op, label, description) {
  // The attributes of a classical model are all of its weights.
  const attributes = op.startsWith("ai.onnx.ml.")
    ? ""
    : JSON.stringify(description.attributes ?? {}).replaceAll('"', "");
  async function check(runReference, runTested) {
    const allFed = modelOf(op, description, () => true);
    const expected = await runReference(allFed);
    // All NaN, all zero or all saturated, the results of a wrong engine could agree too.
    const { data } = expected.y0;
    assert.ok(data.length === 1 || new Set(data).size > 1, "the case shows nothing");
    assertAgrees(await runTested(allFed), expected, description.tolerance);
    // Constants are folded and packed while loading, which is other code.
    const firstFed = modelOf(op, description, (i) => i === 0);
    assertAgrees(await runTested(firstFed), expected, description.tolerance);
  }
  cases.push({ op, title: `${op}, ${label} ${attributes}`, check });
}

/**
 * As `agree`, for runs in a row, each of which has its inputs in `steps`. From the second on, each
 * engine is fed the other's last outputs: `carried` maps the position of an input to that of an
 * output. `compared` names the outputs that must agree, if not all.
 */
export function agreeInSteps(op, label, { steps, carried, compared, ...description }) {
  const attributes = JSON.stringify(description.attributes).replaceAll('"', "");
  async function check(...engines) {
    let results = [];
    for (const step of steps) {
      const earlier = results;
      results = [];
      for (const [i, run] of engines.entries()) {
        const inputs = step.map((given, k) => earlier[1 - i]?.[`y${carried[k]}`] ?? given);
        results.push(await run(modelOf(op, { ...description, inputs }, () => true)));
      }
      const expected = Object.entries(results[0]).filter(
        ([name]) => compared?.includes(name) ?? true,
      );
      assertAgrees(results[1], Object.fromEntries(expected), description.tolerance);
    }
  }
  cases.push({ op, title: `${op}, ${label} ${attributes}`, check });
}

/** Returns `{ op, title, check }` for each. `check` takes two functions of `{ bytes, feeds }`. */
export async function peerCases() {
  for (const file of readdirSync(new URL("cases", import.meta.url))) {
    reseed();
    await import(`./cases/${file}`);
  }
  return cases;
}
