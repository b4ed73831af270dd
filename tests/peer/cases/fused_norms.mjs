// The layer normalizations that onnxruntime's optimizer writes.
import { agree } from "../cases.mjs";
import { floats, tensor, uniform } from "../tensors.mjs";

const [batch, length, width] = [2, 3, 19];
const x = floats(batch, length, width);
const list = () => floats(width);
// Large enough to show in the result.
const attributes = { epsilon: { float: 0.05 } };
const withSum = ["float32", null, null, "float32"];

for (const shape of [x.shape, [1, length, width], [length, width]]) {
  const required = [x, floats(...shape), list()];
  for (const [op, label, optional, outputs] of [
    ["SkipLayerNormalization", "nothing optional", []],
    ["SkipLayerNormalization", "beta", [list()]],
    ["SkipLayerNormalization", "a bias", [null, list()], withSum],
    ["SkipLayerNormalization", "beta and a bias", [list(), list()], withSum],
    ["SkipSimplifiedLayerNormalization", "nothing optional", []],
    ["SkipSimplifiedLayerNormalization", "a bias", [list()], withSum],
  ]) {
    const inputs = [...required, ...optional];
    agree(`com.microsoft.${op}`, `a skip of [${shape}], ${label}`, { inputs, attributes, outputs });
  }
}

for (const axis of [-1, 1]) {
  agree("SimplifiedLayerNormalization", "in the default domain", {
    inputs: [x, floats(...x.shape.slice(axis))],
    attributes: { axis, ...attributes },
  });
}

const ids = (count, rows = batch) => uniform("int32", [rows, length], 0, count);
for (const [label, { segments, mask, positions }] of Object.entries({
  "nothing optional": {},
  segments: { segments: ids(2) },
  "a mask": { segments: ids(2), mask: tensor("int32", [1, 1, 1, 1, 0, 0], [batch, length]) },
  positions: { positions: ids(6) },
  "positions that the batch shares": { positions: ids(6, 1) },
})) {
  const tables = [floats(9, width), floats(6, width), segments && floats(2, width)];
  agree("com.microsoft.EmbedLayerNormalization", label, {
    inputs: [ids(9), segments, ...tables, list(), list(), mask, positions],
    attributes,
    outputs: ["float32", "int32", "float32"],
  });
}
