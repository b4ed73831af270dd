import { floats, noise, printedText, sentences } from "../tests/models/inputs.mjs";
import { writeOnnx } from "../tests/support/onnx_writer.mjs";

/**
 * A model whose nodes form one line. Some can be fused into elementwise chains, and some cannot.
 * @param {number} length
 */
function chain(length) {
  const ops = ["Tanh", "Add", "Softmax", "MatMul"];
  return writeOnnx({
    inputs: { v0: ["float32", [1, 4]] },
    outputs: { [`v${length}`]: ["float32"] },
    constants: { Add: floats([1], Float32Array.of(0.5)), MatMul: noise(4, 4) },
    nodes: Array.from({ length }, (_, i) => ({
      op: ops[i % 4],
      inputs: i % 2 === 0 ? [`v${i}`] : [`v${i}`, ops[i % 4]],
      outputs: [`v${i + 1}`],
    })),
  });
}

/**
 * Each is measured at the scales 1 and 10.
 * @type {{
 *   name: string,
 *   model?: string,
 *   write?: (scale: number) => Uint8Array,
 *   feedsAt: (scale: number) => import("../tests/models/engines.mjs").Tensors,
 * }[]}
 */
export const scalingCases = [
  {
    name: "A chain of 10,000 nodes",
    write: (scale) => chain(10_000 * scale),
    feedsAt: () => ({ v0: noise(1, 4) }),
  },
  {
    name: "MobileNetV2, a batch of 1",
    model: "mobilenet_v2",
    feedsAt: (scale) => ({ input: noise(scale, 3, 224, 224) }),
  },
  {
    name: "MiniLM-L6 on 128 tokens, a batch of 1",
    model: "minilm",
    feedsAt: (scale) => sentences(...Array(scale).fill(128)),
  },
  { name: "MiniLM-L6, 48 tokens", model: "minilm", feedsAt: (scale) => sentences(48 * scale) },
  {
    name: "PP-OCRv4 recognition, 320 columns",
    model: "ocr_recognition",
    feedsAt: (scale) => ({ x: printedText(1, 48, 320 * scale) }),
  },
];
