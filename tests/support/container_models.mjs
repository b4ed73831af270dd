// Small models whose inputs or outputs are sequences, optionals or maps.
import { writeOnnx } from "./onnx_writer.mjs";

export const node = (op, inputs, outputs, attributes) => ({
  op,
  inputs: inputs.split(" "),
  outputs: outputs.split(" "),
  attributes,
});

/** One node from `x` to `y`. The output is left undeclared, so the graph must tell what it is. */
export const oneNode = (op, declaration, attributes) =>
  writeOnnx({
    inputs: { x: declaration },
    outputs: { y: [declaration[0]] },
    nodes: [node(op, "x", "y", attributes)],
  });

export const identity = (...declaration) => oneNode("Identity", declaration);

/** `longer` is `list` with `item` at its end, and `joined` has all of its elements. */
export const appending = (type) =>
  writeOnnx({
    inputs: { list: [type, ["n"], "sequence"], item: [type, ["n"]] },
    outputs: { longer: [type, ["n"], "sequence"], joined: [type, ["all"]] },
    nodes: [
      node("SequenceInsert", "list item", "longer"),
      node("ConcatFromSequence", "longer", "joined", { axis: 0 }),
    ],
  });

/** Doubles its input, and gives that both as a tensor and as a map for each row. */
export const scoring = (labels) =>
  writeOnnx({
    inputs: { x: ["float32"] },
    outputs: { scores: ["float32"], maps: ["float32"] },
    nodes: [
      node("Add", "x x", "scores"),
      node("ai.onnx.ml.ZipMap", "scores", "zipped", {
        [typeof labels[0] === "string" ? "classlabels_strings" : "classlabels_int64s"]: labels,
      }),
      node("Identity", "zipped", "maps"),
    ],
  });

export const floats = (...values) => ({
  type: "float32",
  shape: [values.length],
  data: Float32Array.from(values),
});

export const strings = (...data) => ({ type: "string", shape: [data.length], data });
