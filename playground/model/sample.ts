import type { Engine, Value } from "fourlane";

/** A small image classifier with random weights, for a visitor who has no model at hand. */
export function sampleModel(engine: Engine): File {
  const g = engine.graph();
  let count = 0;
  const weights = (...shape: number[]): Value => g.parameter(`w${++count}`, { shape, init: "he" });
  const padding = [1, 1, 1, 1];
  const image = g.input("image", { shape: ["batch", 3, 160, 160] });
  let x = g.relu(g.conv2d(image, weights(32, 3, 3, 3), { padding, strides: [2, 2] }));
  for (let channels = 32; channels < 256; channels *= 2) {
    x = g.relu(g.conv2d(x, weights(channels, 1, 3, 3), { padding, groups: channels }));
    x = g.relu(g.conv2d(x, weights(2 * channels, channels, 1, 1)));
    x = g.maxPool2d(x, { windowDimensions: [2, 2], strides: [2, 2] });
  }
  const features = g.reduceMean(x, { axes: [2, 3] });
  const probabilities = g.softmax(g.matmul(g.mul(features, 0.1), weights(256, 10)));
  const file = new File([g.toOnnx({ probabilities })], "sample.onnx");
  g.dispose();
  return file;
}
