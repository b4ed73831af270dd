// What the tests of exported decoders share.

import { mapValues } from "../models/adapters.mjs";
import { compareOutputs } from "../models/compare.mjs";
import { loadInOnnxRuntime, outputsIn } from "../models/engines.mjs";

/** Options of `tinyLlama`. */
export const decoderForms = ["float32", "float16"].flatMap((type) => [
  { type, accuracyLevel: 4 },
  { type, weights: "DequantizeLinear" },
  { type, hasQuantizedTable: true, hasZeroPoints: true, rotatesInAttention: true, isPacked: true },
]);

/** The file must give what is expected in Fourlane and in onnxruntime. */
export async function checkInBothEngines(engine, bytes, feeds, expected) {
  const inFloat32 = (tensor) => {
    const g = engine.graph();
    return g.build({ y: g.cast(g.constant(tensor), "float32") }).run({}).y;
  };
  // One unit in the last place of float16 can be a thousandth of the range.
  const tolerance = expected.logits.type === "float16" ? 1e-3 : 1e-5;
  const ours = engine.loadSync(bytes).run(feeds);
  for (const actual of [ours, await outputsIn(loadInOnnxRuntime, bytes, feeds)])
    compareOutputs(mapValues(actual, inFloat32), mapValues(expected, inFloat32), tolerance);
}
