import { agree, combinations } from "../cases.mjs";
import { floats, tensor } from "../tensors.mjs";

const x = floats(2, 3, 7, 9);
const images = [1, 0, 1, 0];
// Inside, over the edges, smaller than a pixel, and outside.
const boxes = [
  [0.7, 1.2, 7.4, 5.9],
  [-2.3, -1.6, 11.2, 9.1],
  [3.1, 2.2, 3.4, 2.6],
  [25, 20, 31, 27],
];
const spatial_scale = [{ float: 1 }, { float: 0.5 }];

const inputs = [x, tensor("float32", boxes.flat(), [4, 4]), tensor("int64", images)];
const bins = { output_height: 2, output_width: 3 };
for (const attributes of combinations({
  mode: ["avg", "max"],
  coordinate_transformation_mode: ["half_pixel", "output_half_pixel"],
  sampling_ratio: [0, 2],
  spatial_scale,
})) {
  agree("RoiAlign", "opset 21", { inputs, attributes: { ...bins, ...attributes } });
}
agree("RoiAlign", "opset 10, which has no half pixel", { opset: 10, inputs, attributes: bins });

const numbered = boxes.flatMap((box, i) => [images[i], ...box]);
for (const attributes of combinations({
  pooled_shape: [
    [1, 1],
    [2, 3],
    [5, 4],
  ],
  spatial_scale,
})) {
  agree("MaxRoiPool", "boxes", { inputs: [x, tensor("float32", numbered, [4, 5])], attributes });
}
