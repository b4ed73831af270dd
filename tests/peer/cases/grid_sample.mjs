import { agree, combinations } from "../cases.mjs";
import { floats, uniform } from "../tensors.mjs";

// The grids reach far enough to be reflected more than once.
for (const [image, places, modes] of [
  [
    [4, 6],
    [5, 7],
    ["nearest", "linear", "cubic"],
  ],
  [
    [3, 4, 2],
    [4, 5, 6],
    ["nearest", "linear"],
  ],
]) {
  const grid = uniform("float32", [2, ...places, image.length], -3.5, 3.5);
  for (const attributes of combinations({
    mode: modes,
    padding_mode: ["zeros", "border", "reflection"],
    align_corners: [0, 1],
  })) {
    agree("GridSample", `[${image}]`, { inputs: [floats(2, 5, ...image), grid], attributes });
  }
}

for (const mode of ["bilinear", "bicubic"]) {
  const inputs = [floats(1, 2, 4, 6), floats(1, 3, 3, 2)];
  agree("GridSample", "the names of opset 16", { opset: 16, inputs, attributes: { mode } });
}
