import { writeOnnx } from "./onnx_writer.mjs";

/** Gives the determinant of -x, for x of [2, 2]. The GPU has Neg, but lacks Det. */
export const splitModel = (nameOfDet = "det") =>
  writeOnnx({
    inputs: { x: ["float32", [2, 2]] },
    outputs: { y: ["float32", []] },
    nodes: [
      { op: "Neg", inputs: ["x"], outputs: ["negated"] },
      { op: "Det", name: nameOfDet, inputs: ["negated"], outputs: ["y"] },
    ],
  });
