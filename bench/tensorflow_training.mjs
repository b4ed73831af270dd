// Trains a SELU network with Adam in TensorFlow.js, as fast as we could make it.
// The gradients are written out, since its automatic ones ask matMul to transpose, which the wasm
// backend does about ten times slower than a transpose and then a plain product.
import { tensorFlow } from "./tensorflow.mjs";

/**
 * @typedef {import("./tensorflow.mjs").Library} Library
 * @typedef {import("./tensorflow.mjs").TfTensor} TfTensor
 * @typedef {{ value: TfTensor, mean: TfTensor, squares: TfTensor }} Weight
 * @typedef {import("fourlane").PlainTensor<"float32">} Floats
 * @typedef {{ x: Floats, labels: import("fourlane").PlainTensor<"int32"> }} Batch
 */

const [alpha, gamma] = [1.6732632423543772, 1.0507009873554805];
const [beta1, beta2, epsilon] = [0.9, 0.999, 1e-8];

/**
 * @param {Library} tf
 * @param {TfTensor[]} weights Each layer's matrix, and then its bias.
 * @param {Batch} batch
 */
function lossAndGradients(tf, weights, { x, labels }) {
  const inputs = [];
  let y = tf.tensor(x.data, x.shape);
  for (let i = 0; i < weights.length; i += 2) {
    inputs[i] = i === 0 ? y : tf.selu(y);
    y = tf.fused.matMul({ a: inputs[i], b: weights[i], bias: weights[i + 1] });
  }
  const [count, classes] = y.shape;
  const targets = tf.oneHot(tf.tensor1d(labels.data, "int32"), classes, 1, 0, "float32");
  const p = tf.softmax(y);
  const loss = -tf.mean(tf.log(tf.sum(tf.mul(p, targets), 1))).dataSync()[0];

  const gradients = [];
  let dy = tf.div(tf.sub(p, targets), count);
  for (let i = weights.length - 2; i >= 0; i -= 2) {
    gradients[i] = tf.matMul(tf.transpose(inputs[i]), dy);
    gradients[i + 1] = tf.sum(dy, 0);
    if (i === 0) break;
    // SELU's slope, from its result.
    const jump = tf.mul(tf.step(inputs[i]), gamma - gamma * alpha);
    const slope = tf.add(tf.add(tf.minimum(inputs[i], 0), gamma * alpha), jump);
    dy = tf.mul(tf.matMul(dy, tf.transpose(weights[i])), slope);
  }
  return { loss, gradients };
}

/**
 * The moments are kept unscaled, which takes fewer passes than tf.train.adam for the same result.
 * @param {Library} tf
 * @param {Weight} weight
 * @param {TfTensor} gradient
 * @param {number} learningRate
 * @param {number} step From 1.
 * @returns {Weight}
 */
function adam(tf, weight, gradient, learningRate, step) {
  const mean = tf.add(tf.mul(weight.mean, beta1), gradient);
  const squares = tf.add(tf.mul(weight.squares, beta2), tf.square(gradient));
  const rootScale = Math.sqrt((1 - beta2) / (1 - beta2 ** step));
  const rate = (learningRate * (1 - beta1)) / (1 - beta1 ** step) / rootScale;
  const change = tf.div(tf.mul(mean, rate), tf.add(tf.sqrt(squares), epsilon / rootScale));
  return { value: tf.sub(weight.value, change), mean, squares };
}

/**
 * Returns a function that takes a step, and gives the loss before it.
 * @param {Floats[]} initial Each layer's matrix, and then its bias.
 * @param {number} learningRate
 */
export async function trainInTensorFlow(initial, learningRate) {
  const tf = await tensorFlow();
  /** @type {Weight[]} */
  let weights = initial.map(({ data, shape }) => ({
    value: tf.tensor(data, shape),
    mean: tf.zeros(shape),
    squares: tf.zeros(shape),
  }));
  let steps = 0;
  return (/** @type {Batch} */ batch) => {
    steps++;
    const { loss, updated } = tf.tidy(() => {
      const values = weights.map(({ value }) => value);
      const { loss, gradients } = lossAndGradients(tf, values, batch);
      const updated = weights.map((each, i) => adam(tf, each, gradients[i], learningRate, steps));
      return { loss, updated };
    });
    tf.dispose(weights);
    weights = updated;
    return loss;
  };
}
