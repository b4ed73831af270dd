import { agree } from "../cases.mjs";
import { floats, uniform } from "../tensors.mjs";

const windows = [
  { kernel_shape: [3], strides: [2], pads: [2, 1] },
  { kernel_shape: [2], strides: [3], ceil_mode: 1 },
  { kernel_shape: [2, 3], dilations: [2, 1], pads: [1, 0, 0, 2] },
  { kernel_shape: [3, 3], strides: [3, 2], pads: [1, 0, 0, 1], ceil_mode: 1 },
  { kernel_shape: [2, 3], strides: [2, 2], auto_pad: "SAME_UPPER" },
  { kernel_shape: [2, 3], strides: [2, 2], auto_pad: "SAME_LOWER" },
  { kernel_shape: [2, 3, 2], strides: [2, 1, 2], pads: [1, 0, 1, 0, 2, 1] },
];

for (const window of windows) {
  const shape = [2, 3, ...[7, 6, 5].slice(0, window.kernel_shape.length)];
  // The bytes have few values, so most of their windows hold a tie.
  for (const x of [floats(...shape), uniform("int8", shape, -2, 2)]) {
    for (const storage_order of [0, 1]) {
      agree("MaxPool", `${x.type} with indices`, {
        inputs: [x],
        attributes: { storage_order, ...window },
        outputs: [x.type, "int64"],
      });
    }
  }
  for (const p of [1, 2, 3]) {
    agree("LpPool", `[${shape}]`, { inputs: [floats(...shape)], attributes: { p, ...window } });
  }
}

agree("GlobalLpPool", "an image", { inputs: [floats(2, 3, 4, 5)], attributes: { p: 3 } });
