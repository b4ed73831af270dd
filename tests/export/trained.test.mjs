// Gives graphs that were built and trained here to ONNX's checker and to onnxruntime.
import { after, test } from "node:test";
import { noise } from "../models/inputs.mjs";
import { assertClose, startEngine } from "../support/engine.mjs";
import { checkExport, checkFile, parameter, trainHead, trainMlp } from "./trained.mjs";

const engine = await startEngine();
after(() => engine.dispose());

const int32 = (list) => ({ type: "int32", shape: [list.length], data: Int32Array.from(list) });

test("an MLP with dropout exports", async (t) => {
  const { trainer, logits } = trainMlp(engine);
  await checkExport(t, trainer, { logits }, { x: noise(7, 6) });
});

test("a CNN exports", async (t) => {
  const g = engine.graph();
  const x = g.input("x", { shape: ["batch", 2, 13, 13] });
  const bias = g.parameter("bias", { shape: [8], init: "ones" });
  let y = g.relu(g.conv2d(x, parameter(g, "strided", 8, 2, 3, 3), { bias, strides: [2, 2] }));
  y = g.conv2d(y, parameter(g, "depthwise", 8, 1, 3, 3), { groups: 8, padding: [1, 1, 1, 1] });
  y = g.averagePool2d(g.maxPool2d(y, { windowDimensions: [2, 2], strides: [2, 2] }));
  const { trainer, logits } = trainHead(
    g,
    g.reshape(y, [-1, 8]),
    8,
    { x: noise(3, 2, 13, 13) },
    [2, 0, 1],
  );
  await checkExport(t, trainer, { logits }, { x: noise(5, 2, 13, 13) });
});

for (const mode of ["sum", "average", "sqrt", "first", "last", "max"]) {
  test(`sequence pooling by ${mode} exports, for empty sequences too`, async (t) => {
    const g = engine.graph();
    const ids = g.input("ids", { type: "int32", shape: ["words"] });
    const offsets = g.input("offsets", { type: "int32", shape: ["bounds"] });
    const rows = g.gather(parameter(g, "table", 7, 4), ids);
    const pooled = g.sequencePool(rows, offsets, { mode, padValue: -0.5 });
    const batch = { ids: [0, 1, 2, 3, 4, 1], offsets: [0, 2, 2, 6] };
    const { trainer, logits } = trainHead(g, pooled, 4, batch, [0, 1, 2]);

    const feeds = {
      ids: int32([6, 0, 3, 3, 1, 5, 2, 4]),
      offsets: int32([0, 0, 3, 4, 4, 4, 8, 8]),
    };
    const results = await checkExport(t, trainer, { pooled, logits }, feeds);
    for (const empty of [0, 3, 4, 6]) {
      assertClose(results.pooled.data.subarray(4 * empty, 4 * empty + 4), Array(4).fill(-0.5));
    }
    await checkExport(t, trainer, { logits }, { ids: int32([]), offsets: int32([0, 0, 0]) });
  });
}

test("the operators that ONNX lacks, and the forms that it refuses, export", async (t) => {
  const g = engine.graph();
  const x = g.input("x", { shape: ["rows", 2, 3] });
  const quantized = g.cast(g.mul(x, 100), "int8");
  const chances = g.sigmoid(g.stopGradient(x));
  const { y, maxIndex } = g.sequencePool(x, g.constant(Int32Array.of(0, 3, 3, 5)), {
    mode: "max",
    withIndex: true,
  });
  const outputs = {
    y,
    maxIndex,
    same: y,
    _1: x,
    constant: g.constant([1, 2]),
    flat: g.logSoftmax(x, { axis: 1, flatten: true }),
    quantizedSoftmax: g.quantizedSoftmax(quantized, { inputScale: 0.02 }),
    quantizedLogSoftmax: g.quantizedLogSoftmax(quantized, {
      inputScale: 0.02,
      inputZeroPoint: 3,
      axis: 1,
    }),
    normalized: g.layerNormalization(x),
    reshaped: g.op("Reshape", [x, g.constant(Int32Array.of(-1, 6))]),
    half: g.op("Split", [x], { axis: 1 }, { outputs: 2 })[1],
    squared: g.meanSquaredError(x, chances),
    fromLogits: g.sigmoidCrossEntropy(x, chances, { reduction: "none" }),
    fromChances: g.binaryCrossEntropy(chances, g.mul(chances, chances), { reduction: "sum" }),
    entropy: g.softmaxCrossEntropy(g.reshape(x, [-1, 6]), g.constant(Int32Array.of(0, 5, 1, 2, 2))),
  };
  const feeds = { x: noise(5, 2, 3) };
  await checkFile(t, g.toOnnx(outputs), feeds, g.build(outputs).run(feeds));
});
