import { agree, combinations } from "../cases.mjs";
import { floats, tensor, uniform } from "../tensors.mjs";

// onnxruntime has these only in the opsets from before they were withdrawn.
const old = (op, label, description) => agree(op, label, { opset: 8, ...description });
const image = () => uniform("float32", [2, 3, 5, 6], -4, 6);
const [alpha, beta, scale] = [1.5, -0.7, 0.25].map((float) => ({ float }));

for (const op of ["Affine", "ParametricSoftplus", "ScaledTanh"])
  old(op, "an image", { inputs: [image()], attributes: { alpha, beta } });
old("Affine", "the defaults", { inputs: [floats(5)] });
old("ParametricSoftplus", "large values", {
  inputs: [uniform("float32", [20], -200, 200)],
  attributes: { alpha, beta },
});
old("Scale", "a list", { inputs: [floats(5)], attributes: { scale } });
old("ThresholdedRelu", "before it was standard", { inputs: [image()], attributes: { alpha } });
old("ImageScaler", "a batch", {
  inputs: [image()],
  attributes: { scale, bias: { floats: [1, -2, 3] } },
});

for (const attributes of [
  { border: [1, 2, 3, 0] },
  { border: [0, 0, 1, 2] },
  { border: [2, 1, 0, 0], scale: [4, 3] },
]) {
  old("Crop", "an image", { inputs: [image()], attributes });
}

for (const type of ["int32", "int64"]) {
  const bounds = [tensor(type, [1, -4]), tensor(type, [100, -1])];
  old("DynamicSlice", `${type} axes`, { inputs: [image(), ...bounds, tensor(type, [3, 2])] });
  old("DynamicSlice", `${type} bounds alone`, { inputs: [image(), ...bounds] });
}

for (const attributes of combinations({ across_channels: [0, 1], normalize_variance: [0, 1] }))
  old("MeanVarianceNormalization", "its first form", { inputs: [image()], attributes });
