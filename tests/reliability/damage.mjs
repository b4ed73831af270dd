// Damages ONNX files, mostly where that matters: a changed weight is still a valid file.
import { randomNumbers } from "../models/inputs.mjs";

/** For each kind of message, its fields that are messages with weights inside. */
const nesting = {
  model: { 7: "graph" },
  graph: { 1: "node", 5: "tensor" },
  node: { 5: "attribute" },
  attribute: { 5: "tensor", 6: "graph" },
  tensor: {},
};

/** The places of the bytes that are not weights, and of those among them that hold a number. */
function structureOf(file) {
  const [places, numbers] = [[], []];
  let at = 0;
  const varint = () => {
    let value = 0;
    for (let scale = 1, more = true; more; scale *= 128) {
      places.push(at);
      more = file[at] > 127;
      value += (file[at++] & 127) * scale;
    }
    return value;
  };
  const walk = (kind, end) => {
    while (at < end) {
      const tag = varint();
      if (tag % 8 === 0) {
        numbers.push(at);
        varint();
        continue;
      }
      const length = tag % 8 === 2 ? varint() : tag % 8 === 5 ? 4 : 8;
      const inner = tag % 8 === 2 && nesting[kind][tag >> 3];
      const stop = at + length;
      if (inner) walk(inner, stop);
      const isData = kind === "tensor" && [4, 7, 9].includes(tag >> 3);
      for (; at < stop && length <= 64; at++) (isData || tag % 8 === 5 ? numbers : places).push(at);
      at = stop;
    }
  };
  walk("model", file.length);
  return { places, numbers };
}

/** Gives a function from a seed to a damaged copy, which lasts until its next call. */
export function damager(file) {
  const { places, numbers } = structureOf(file);
  const copy = new Uint8Array(file.length);
  return (seed) => {
    const random = randomNumbers(Math.imul(seed + 1, 0x9e3779b1));
    const below = (count) => Math.floor(((random() + 1) / 2) * count);
    const any = (list) => list[below(list.length)];
    copy.set(file);
    const [at, length] = [any(places), 1 + below(200)];
    switch (seed % 10) {
      case 0:
        return copy.subarray(0, below(2) === 0 ? at : below(file.length));
      case 1:
        return copy.fill(any([0, 255]), at, at + length);
      case 2:
        return copy.copyWithin(at, at + length).subarray(0, -length);
      case 3: {
        const from = any(places);
        return copy.copyWithin(at, from, from + length);
      }
      case 4:
      case 5:
        for (let i = below(3); i >= 0; i--) copy[any(places)] ^= 1 << below(8);
        return copy;
      default:
        for (let i = below(3); i >= 0; i--) copy[any(numbers)] = any([0, 1, 2, 3, 127, below(256)]);
        return copy;
    }
  };
}
