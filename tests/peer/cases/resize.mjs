import { agree, combinations } from "../cases.mjs";
import { floats, tensor } from "../tensors.mjs";

const x = floats(2, 5, 6, 8);

// One axis grows and one shrinks.
const targets = {
  scales: [tensor("float32", [1, 1, 1.75, 0.625])],
  sizes: [null, tensor("int64", [2, 5, 5, 13])],
};

const filters = [
  ...["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"].map((nearest_mode) => ({
    nearest_mode,
  })),
  { mode: "linear" },
  { mode: "linear", antialias: 1 },
  { mode: "cubic" },
  { mode: "cubic", exclude_outside: 1, cubic_coeff_a: { float: -0.5 } },
  { mode: "cubic", exclude_outside: 1, antialias: 1 },
];

for (const { target, filter, mapping } of combinations({
  target: Object.keys(targets),
  filter: filters,
  mapping: ["half_pixel_symmetric", "pytorch_half_pixel", "asymmetric", "align_corners"],
})) {
  agree("Resize", target, {
    inputs: [x, null, ...targets[target]],
    attributes: { coordinate_transformation_mode: mapping, ...filter },
  });
}

for (const mode of ["nearest", "linear", "cubic"]) {
  agree("Resize", "a region that reaches outside", {
    inputs: [x, tensor("float32", [0, 0, -0.2, 0.3, 1, 1, 0.7, 1.15]), ...targets.sizes],
    attributes: {
      mode,
      coordinate_transformation_mode: "tf_crop_and_resize",
      extrapolation_value: { float: 7 },
    },
  });
  for (const keep_aspect_ratio_policy of ["stretch", "not_larger", "not_smaller"]) {
    agree("Resize", "axes in reverse", {
      inputs: [x, null, null, tensor("int64", [12, 3])],
      attributes: { mode, axes: [3, 2], keep_aspect_ratio_policy },
    });
  }
}

for (const mode of ["nearest", "linear"]) {
  agree("Resize", "opset 10", { opset: 10, inputs: [x, ...targets.scales], attributes: { mode } });
  agree("Resize", "a volume", {
    inputs: [floats(1, 2, 3, 4, 5), null, null, tensor("int64", [1, 2, 5, 3, 9])],
    attributes: { mode },
  });
}
