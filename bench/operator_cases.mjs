// The core operators, each as a model of one node. This module loads in Node and in a page.
import { startFourlane } from "../tests/models/adapters.mjs";
import { noise } from "../tests/models/inputs.mjs";
import { writeOnnx } from "../tests/support/onnx_writer.mjs";
import { inTensorFlow } from "./tensorflow.mjs";

/**
 * @typedef {import("./cases.mjs").Case} Case
 * @typedef {import("fourlane").PlainTensor} Tensor
 */

const group = "Operators";

/** Scores as a classifier gives them, from -4 to 4. @param {number[]} shape @returns {Tensor} */
function scores(shape) {
  return {
    type: "float32",
    shape,
    data: Float32Array.from(noise(...shape).data, (x) => 4 * Number(x)),
  };
}

/**
 * @param {string} name
 * @param {string} op
 * @param {number[]} shape
 * @param {Record<string, number>} attributes
 * @param {import("./tensorflow.mjs").Formula} [formula] The same in TensorFlow.js, if it has it.
 * @returns {Case}
 */
function unary(name, op, shape, attributes, formula) {
  return {
    name,
    group,
    model: () =>
      writeOnnx({
        inputs: { x: ["float32", shape] },
        outputs: { y: ["float32", shape] },
        nodes: [{ op, inputs: ["x"], outputs: ["y"], attributes }],
      }),
    feeds: () => ({ x: scores(shape) }),
    peers: formula && inTensorFlow(formula),
  };
}

const rows = [256, 1000];

/** @param {number} value @returns {Tensor} */
const scale = (value) => ({ type: "float32", shape: [], data: Float32Array.of(value) });

/** @type {Case} */
const quantized = {
  name: "Softmax uint8, 256x1000",
  group,
  model: () =>
    writeOnnx({
      inputs: { x: ["uint8", rows] },
      outputs: { y: ["uint8", rows] },
      constants: {
        from: scale(0.1),
        to: scale(1 / 256),
        zero: { type: "uint8", shape: [], data: Uint8Array.of(0) },
      },
      nodes: [
        {
          op: "com.microsoft.QLinearSoftmax",
          inputs: ["x", "from", "zero", "to", "zero"],
          outputs: ["y"],
          attributes: { axis: -1, opset: 13 },
        },
      ],
    }),
  feeds() {
    const data = Uint8Array.from(noise(...rows).data, (x) => 128 + 127 * Number(x));
    return { x: { type: "uint8", shape: rows, data } };
  },
};

/** @type {Case} */
const crossEntropy = {
  name: "Cross-entropy, 256x1000",
  group,
  model: () =>
    writeOnnx({
      inputs: { x: ["float32", rows], labels: ["int32", [256]] },
      outputs: { y: ["float32", []] },
      nodes: [{ op: "SoftmaxCrossEntropyLoss", inputs: ["x", "labels"], outputs: ["y"] }],
    }),
  feeds: () => ({
    x: scores(rows),
    labels: {
      type: "int32",
      shape: [256],
      data: Int32Array.from({ length: 256 }, (_, i) => (i * 37) % 1000),
    },
  }),
  peers: inTensorFlow((tf, { x, labels }) =>
    tf.losses.softmaxCrossEntropy(tf.oneHot(labels, 1000), x),
  ),
};

/** @type {import("./tensorflow.mjs").Formula} */
const softmax = (tf, { x }) => tf.softmax(x);

/** @type {NonNullable<Case["ours"]>} */
async function throughBinding(fourlane, bytes, settings) {
  const engine = await startFourlane(fourlane, settings);
  const binding = engine.loadSync(bytes).bind();
  return {
    prepare({ x }) {
      /** @type {Float32Array} */ (binding.inputs.x.data).set(/** @type {Float32Array} */ (x.data));
      return {
        run: binding.run,
        async outputs() {
          binding.run();
          return { y: /** @type {Tensor} */ ({ ...binding.outputs.y }) };
        },
      };
    },
    dispose: () => engine.dispose(),
  };
}

/** @type {Case[]} */
export const operatorCases = [
  unary("Softmax, 256x1000", "Softmax", rows, {}, softmax),
  unary("Log-softmax, 256x1000", "LogSoftmax", rows, {}, (tf, { x }) => tf.logSoftmax(x)),
  quantized,
  unary("SELU, 256x1000", "Selu", rows, {}, (tf, { x }) => tf.selu(x)),
  crossEntropy,
  unary("Softmax on axis 1, 1x21x128x128", "Softmax", [1, 21, 128, 128], { axis: 1 }),
  unary("Softmax, 1x10", "Softmax", [1, 10], {}, softmax),
  {
    ...unary("Softmax, 1x10, through bind", "Softmax", [1, 10], {}),
    group: "Without copies",
    ours: throughBinding,
  },
];
