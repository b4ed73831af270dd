// Kernels that pick elements: copies, gathers, interpolation and rotary embeddings.

import { elementCount } from "../../base/shape.ts";
import type { Descriptor, Operand } from "../descriptors.ts";
import { isDense, offsetOf } from "./indexing.ts";
import { Declined, type Kernel, widthOf } from "./kernel.ts";

/** Moving an element must not round it. */
function asBits(operand: Operand): Operand {
  // Positions are uint32. The CPU makes and checks them, so they are not worth moving here.
  if (widthOf(operand.type) > 4 || operand.type === "uint32")
    throw new Declined(`lacks ${operand.type}`);
  return widthOf(operand.type) === 2 ? { ...operand, type: "uint16" } : operand;
}

/** Sets each element `i` of the view `y` to what `body` returns. */
function fill(k: Kernel, y: Operand, type: string, body: string): void {
  if (isDense(y)) {
    k.map(y, body);
    return;
  }
  const count = elementCount(y.shape);
  k.define(`fn $element(i: u32) -> ${type} {\n${body}\n}`);
  k.each(count, count, k.use(y).set(offsetOf(k, "i", y.shape, y.strides), "$element(i)"));
}

export function copy(k: Kernel, { from, to }: Descriptor<"copy">): void {
  const value = k.use(asBits(from)).at(offsetOf(k, "i", from.shape, from.strides));
  fill(k, asBits(to), to.type === "float32" ? "f32" : "i32", `return ${value};`);
}

export function gather(k: Kernel, { axis, x, positions, y }: Descriptor<"gather">): void {
  const { length, inner } = axis;
  k.map(
    asBits(y),
    `${k.sizes({ length, inner, count: elementCount(positions.shape) })}
    let row = i / inner;
    let position = u32(${k.use(positions).at("row % count")});
    return ${k.use(asBits(x)).at("(row / count * length + position) * inner + i % inner")};`,
  );
}

export function resize(k: Kernel, { axis, taps, x, y }: Descriptor<"resize">): void {
  if (y.type !== "float32") throw new Declined(`lacks ${y.type}`);
  // The table says where the taps of each position start, and then has their rows and weights.
  const starts = [taps.length + 1];
  for (const { length } of taps) starts.push((starts.at(-1) as number) + 2 * length);
  const pairs = taps.flat().flatMap(({ row, weightBits }) => [row, weightBits]);
  const contents = Uint32Array.from(starts.concat(pairs));
  const table = k.use({
    type: "uint32",
    shape: [contents.length],
    strides: [1],
    source: { bytes: contents.byteLength, contents },
  });
  const source = `(row / count * length + u32(${table.at("tap")})) * inner + i % inner`;
  k.map(
    y,
    `${k.sizes({ length: axis.length, inner: axis.inner, count: taps.length })}
    let row = i / inner;
    let end = u32(${table.at("row % count + 1u")});
    var sum = 0.0;
    for (var tap = u32(${table.at("row % count")}); tap < end; tap += 2u) {
      sum += bitcast<f32>(${table.at("tap + 1u")}) * ${k.use(x).at(source)};
    }
    return sum;`,
  );
  // A reader would repeat the whole sum.
  k.mapped = undefined;
}

export function rotary(k: Kernel, d: Descriptor<"rotary">): void {
  const [, , length = 1, depth = 1] = d.x.shape;
  const rows = d.x.shape.slice(0, 3);
  const x = k.use(d.x);
  const token = offsetOf(k, "line", rows, [d.isBatched ? length : 0, 0, 1]);
  const position = d.positions ? `u32(${k.use(d.positions).at(token)})` : `(${token})`;
  fill(
    k,
    d.y,
    "f32",
    `${k.sizes({ depth, pairs: d.pairs, columns: d.cos.shape.at(-1) as number })}
    let line = i / depth;
    let column = i % depth;
    let start = ${offsetOf(k, "line", rows, d.x.strides)};
    let own = ${x.at("start + column")};
    if (column >= 2u * pairs) { return own; }
    let is_second = ${d.isInterleaved ? "column % 2u == 1u" : "column >= pairs"};
    let apart = ${d.isInterleaved ? "1u" : "pairs"};
    let other = ${x.at("start + select(column + apart, column - apart, is_second)")};
    let angle = ${position} * columns + ${d.isInterleaved ? "column / 2u" : "column % pairs"};
    return ${k.use(d.cos).at("angle")} * own + ${k.use(d.sin).at("angle")} * select(-other, other, is_second);`,
  );
}
