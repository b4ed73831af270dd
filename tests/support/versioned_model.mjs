// A model whose output tells which version of its graph and of its weights it has.
import { externalTable } from "./external_model.mjs";
import { loopModel } from "./loop_model.mjs";
import { writeOnnx } from "./onnx_writer.mjs";

/**
 * Its output `y` is the graph's version, and then the `count` floats of the file "w.bin". Its input
 * `iterations` makes a run last as long as a test needs.
 * @param {number} version
 */
export function versionedModel(version, count = 1) {
  const graph = writeOnnx({
    outputs: { y: ["float32"] },
    constants: { version: { type: "float32", shape: [1], data: Float32Array.of(version) } },
    nodes: [{ op: "Concat", inputs: ["version", "w"], outputs: ["y"], attributes: { axis: 0 } }],
  });
  return Buffer.concat([loopModel, graph, Buffer.from(externalTable("w", [count], "w.bin"))]);
}

/** @param {number} version */
export const versionedWeights = (version, count = 1) =>
  Buffer.from(new Float32Array(count).fill(version).buffer);

/** Of the graph, and of the weights. @param {{ run(feeds: any): any }} model */
export async function versionsOf(model) {
  const iterations = { type: "int64", dims: [], data: BigInt64Array.of(1n) };
  return [...(await model.run({ iterations })).y.data.subarray(0, 2)];
}
