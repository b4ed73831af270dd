// Tests that one node gives the same in Fourlane as in onnxruntime-web.
import assert from "node:assert/strict";
import { test } from "node:test";
import { loadInOnnxRuntime } from "../models/engines.mjs";
import { assertClose, startEngine } from "../support/engine.mjs";
import { writeOnnx } from "../support/onnx_writer.mjs";

const engine = await startEngine();

/** Every way to take one value of each list. */
export function combinations(choices) {
  return Object.entries(choices).reduce(
    (sofar, [key, values]) =>
      sofar.flatMap((chosen) => values.map((value) => ({ ...chosen, [key]: value }))),
    [{}],
  );
}

function modelOf(op, { inputs, attributes, outputs = ["float32"], opset = 21 }, isFed) {
  const named = (list, prefix) => list.map((each, i) => (each ? prefix + i : ""));
  const node = { op, inputs: named(inputs, "x"), outputs: named(outputs, "y"), attributes };
  const graph = { opset, nodes: [node], inputs: {}, outputs: {}, constants: {} };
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

async function runInPeer({ bytes, feeds }) {
  const peer = await loadInOnnxRuntime(bytes);
  try {
    return await peer.prepare(feeds).outputs();
  } finally {
    await peer.dispose();
  }
}

function assertGives({ bytes, feeds }, expected, floatTolerance = 1e-4) {
  const model = engine.loadSync(bytes);
  const actual = model.run(feeds);
  model.dispose();
  for (const [name, { type, shape, data }] of Object.entries(expected)) {
    assert.deepEqual([name, actual[name].type, actual[name].shape], [name, type, shape]);
    const tolerance = type === "float32" ? floatTolerance : 0;
    assertClose(actual[name].data, data, tolerance, tolerance);
  }
}

/**
 * A case has `inputs`, and may have `attributes`, an `opset`, a `tolerance`, and the types of its
 * `outputs`. Null leaves an input or an output out.
 */
export function agree(op, label, description) {
  const attributes = JSON.stringify(description.attributes ?? {}).replaceAll('"', "");
  test(`${op}, ${label} ${attributes}`, async () => {
    const allFed = modelOf(op, description, () => true);
    const expected = await runInPeer(allFed);
    // All NaN, all zero or all saturated, the results of a wrong engine could agree too.
    const { data } = expected.y0;
    assert.ok(data.length === 1 || new Set(data).size > 1, "the case shows nothing");
    assertGives(allFed, expected, description.tolerance);
    // Constants are folded and packed while loading, which is other code.
    const firstFed = modelOf(op, description, (i) => i === 0);
    assertGives(firstFed, expected, description.tolerance);
  });
}
