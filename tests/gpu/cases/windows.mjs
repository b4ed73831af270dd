// Convolutions and pooling.
import { floats, uniform } from "../../peer/tensors.mjs";
import { agree, node, shown } from "../shader_case.mjs";

const tolerance = { atol: 1e-4 };
const same = { pads: [1, 1, 1, 1] };

for (const [image, filters, attributes] of [
  [[1, 1, 1], [1, 1, 1], {}],
  [[2, 3, 65], [5, 3, 4], { strides: [3], pads: [2, 1] }],
  [[1, 4, 257], [64, 4, 3], { dilations: [5], auto_pad: "SAME_UPPER" }],
  [[1, 12, 63], [12, 1, 5], { group: 12, pads: [4, 0] }],
  [[1, 3, 33, 31], [16, 3, 7, 7], { strides: [2, 2], pads: [3, 3, 3, 3] }],
  [[2, 64, 5, 13], [65, 64, 1, 1], {}],
  [[1, 63, 7, 9], [4, 63, 1, 1], { strides: [2, 2] }],
  [[1, 8, 3, 3], [8, 8, 1, 1], same],
  [[1, 32, 14, 14], [36, 32, 3, 3], same],
  [[3, 5, 4, 65], [3, 5, 3, 3], same],
  [[1, 257, 3, 3], [5, 257, 3, 3], {}],
  [[1, 4, 2, 2], [4, 4, 5, 5], { pads: [2, 2, 2, 2] }],
  [[1, 8, 11, 9], [12, 8, 2, 3], { dilations: [3, 2], strides: [1, 2], pads: [0, 3, 2, 1] }],
  [[2, 6, 7, 5], [10, 3, 3, 3], { group: 2, ...same }],
  [[1, 32, 6, 6], [48, 8, 3, 3], { group: 4, ...same }],
  [[1, 24, 5, 5], [6, 8, 1, 1], { group: 3 }],
  [[1, 64, 9, 9], [64, 1, 3, 3], { group: 64, ...same }],
  [[2, 5, 12, 7], [5, 1, 3, 3], { group: 5, strides: [2, 2], ...same }],
  [[1, 65, 8, 8], [65, 1, 5, 5], { group: 65, dilations: [2, 2], pads: [4, 4, 4, 4] }],
  [[1, 4, 6, 6], [12, 1, 3, 3], { group: 4 }],
  [[1, 3, 5, 6, 7], [5, 3, 2, 3, 2], { strides: [2, 1, 2], pads: [1, 0, 1, 0, 2, 1] }],
  [[2, 8, 4, 4, 5], [8, 4, 3, 1, 3], { group: 2, dilations: [1, 1, 2], pads: [1, 0, 2, 1, 0, 2] }],
  [[1, 4, 4, 5, 5], [4, 1, 3, 3, 3], { group: 4, pads: [1, 1, 1, 1, 1, 1] }],
]) {
  agree(
    `Conv of [${image}] by [${filters}] ${shown(attributes)}`,
    [floats(...image), floats(...filters), floats(filters[0])],
    node("Conv", attributes),
    tolerance,
  );
}

for (const [image, filters, attributes] of [
  [[1, 5, 63], [5, 3, 8], { strides: [4], pads: [2, 2] }],
  [[2, 8, 5, 7], [8, 4, 2, 2], { strides: [2, 2] }],
  [[1, 3, 4, 5], [3, 65, 3, 3], { strides: [2, 2], output_padding: [1, 1], ...same }],
  [[1, 6, 5, 4], [6, 2, 3, 2], { group: 2, dilations: [2, 3], strides: [1, 3] }],
  [[1, 4, 5, 5], [4, 1, 4, 4], { group: 4, strides: [2, 2], ...same }],
  [[1, 2, 3, 4, 3], [2, 3, 2, 3, 2], { strides: [2, 1, 2] }],
]) {
  agree(
    `ConvTranspose of [${image}] by [${filters}] ${shown(attributes)}`,
    [floats(...image), floats(...filters), floats(filters[1] * (attributes.group ?? 1))],
    node("ConvTranspose", attributes),
    tolerance,
  );
}

for (const [channels, group] of [
  [8, 1],
  [7, 1],
  [8, 8],
  [7, 7],
]) {
  const filters = () => floats(channels, channels / group, 3, 3);
  agree(
    `two Convs of ${channels} channels in ${group} groups, with a residual and activations`,
    [floats(2, channels, 6, 5), filters(), filters(), floats(channels)],
    (op, x, first, second, bias) => {
      const inner = op("HardSwish", op("Conv", x, first, bias, { group, ...same }));
      const outer = op("Conv", inner, second, { group, ...same });
      return op("Clip", op("Add", outer, inner), 0, 6);
    },
    tolerance,
  );
}

for (const group of [1, 4]) {
  const image = floats(1, 4, 6, 6);
  image.data[0] = Number.NaN;
  image.data[35] = Infinity;
  agree(
    `NaN and infinity reach only their windows in a Conv of ${group} groups`,
    [image, floats(4, 4 / group, 2, 2)],
    node("Conv", { group, ...same }),
    { everywhere: true },
  );
}

for (const [image, window] of [
  [[1, 1, 1, 1], { kernel_shape: [1, 1], strides: [2, 2] }],
  [[2, 3, 65], { kernel_shape: [4], strides: [3], pads: [2, 1] }],
  [[1, 64, 13, 13], { kernel_shape: [3, 3], strides: [2, 2], ...same }],
  [[2, 5, 7, 8], { kernel_shape: [3, 2], strides: [2, 3], pads: [1, 0, 1, 1], ceil_mode: 1 }],
  [[1, 63, 9, 5], { kernel_shape: [2, 3], dilations: [3, 1], pads: [1, 1, 0, 2] }],
  [[1, 4, 5, 6, 7], { kernel_shape: [2, 3, 2], strides: [2, 1, 2] }],
]) {
  const title = `of [${image}] ${shown(window)}`;
  // All negative, so that padding which counts as 0 shows.
  agree(`MaxPool ${title}`, [uniform("float32", image, -2, -1)], node("MaxPool", window));
  for (const count_include_pad of window.pads ? [0, 1] : [0]) {
    agree(
      `AveragePool ${title}, count_include_pad ${count_include_pad}`,
      [floats(...image)],
      node("AveragePool", { ...window, count_include_pad }),
    );
  }
}

const spotted = floats(1, 4, 4, 4);
spotted.data.fill(-Infinity, 0, 8).fill(Number.NaN, 16, 17).fill(Number.NaN, 37, 38);
spotted.data[63] = Infinity;
for (const type of ["MaxPool", "AveragePool"]) {
  const halving = node(type, { kernel_shape: [2, 2], strides: [2, 2] });
  agree(`${type} of NaN and infinities`, [spotted], halving, { everywhere: true });
}

for (const type of ["GlobalAveragePool", "GlobalMaxPool"]) {
  agree(`${type} of an input`, [floats(2, 5, 9, 7)], node(type));
  agree(`${type} after a Conv`, [floats(2, 3, 17, 17), floats(65, 3, 1, 1)], (op, x, w) =>
    op(type, op("Conv", x, w)),
  );
}
