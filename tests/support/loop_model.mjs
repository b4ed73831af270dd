import { writeOnnx } from "./onnx_writer.mjs";

/** Counts to its input `iterations`, which can take as long as a test needs. */
export const loopModel = writeOnnx({
  inputs: { iterations: ["int64", []] },
  outputs: { count: ["float32"] },
  constants: {
    zero: { type: "float32", shape: [], data: Float32Array.of(0) },
    one: { type: "float32", shape: [], data: Float32Array.of(1) },
  },
  nodes: [
    {
      op: "Loop",
      inputs: ["iterations", "", "zero"],
      outputs: ["count"],
      attributes: {
        body: {
          inputs: { turn: ["int64"], going: ["bool"], before: ["float32"] },
          outputs: { going: ["bool"], after: ["float32"] },
          nodes: [{ op: "Add", inputs: ["before", "one"], outputs: ["after"] }],
        },
      },
    },
  ],
});
