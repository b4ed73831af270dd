// How a tile multiplies floats, and how it multiplies bytes.

import type { IntegerScaling } from "../descriptors.ts";
import { perChannel } from "./epilogue.ts";
import { hasAlignedRows, rowReader } from "./indexing.ts";
import { type Kernel, repeat, vectorOf } from "./kernel.ts";
import { type Arithmetic, eachVector, type ProductShape, type Rows, type Tile } from "./tiles.ts";
import { blockReader, type Weights } from "./weights.ts";

/** Adds `a<r>` times the four vectors `b<v>_<j>` to the sums. */
export const multiplyBlocks = (tile: Tile, sums: string): string =>
  eachVector(tile, (r, v) =>
    repeat(4, (j) => `${sums}${r}_${v} += b${v}_${j} * a${r}[${j}];`, " "),
  );

export function floatArithmetic(
  k: Kernel,
  shape: ProductShape,
  left: Rows,
  weights: Weights,
): Arithmetic {
  const readRow = rowReader(k, left.x, left.form);
  const rowOf = (r: number): string => {
    const values = readRow(`start${r}`, "step * 4u");
    return left.hasPadding ? `select(vec4f(), ${values}, is_inside${r})` : values;
  };
  const { start, read } = blockReader(k, weights, shape);
  return {
    stepDepth: 4,
    write: (tile) => ({
      start,
      step: (sums, scalar) => `
        ${repeat(tile.rows, (r) => `let a${r} = vec4<${scalar}>(${rowOf(r)});`)}
        ${repeat(tile.vectors, (v) => repeat(4, (j) => `let b${v}_${j} = vec4<${scalar}>(${read(v, j)});`))}
        ${multiplyBlocks(tile, sums)}`,
    }),
  };
}

/**
 * Both factors are made signed, and multiplied four bytes at a time. The zero points are taken out
 * afterwards, by the sums of the rows and of the columns.
 */
export function integerArithmetic(
  k: Kernel,
  shape: ProductShape,
  left: Rows,
  weights: Weights,
  scaling: IntegerScaling,
): Arithmetic {
  const product = k.abilities.hasPackedDot
    ? "dot4I8Packed(a, b)"
    : "dot(signed_bytes(a), signed_bytes(b))";
  k.define(`fn $dot(a: u32, b: u32) -> i32 { return ${product}; }
    fn $dots(a: u32, b: vec4u) -> vec4i { return ${vectorOf((j) => `$dot(a, b[${j}])`)}; }`);
  const isUnsigned = left.x.type === "uint8";
  const isAligned = hasAlignedRows(left.form);
  const readRow = isAligned ? undefined : rowReader(k, left.x, left.form);
  const rowOf = (r: number): string => {
    let word = readRow
      ? `packed_bytes(${readRow(`start${r}`, "step * 4u")})`
      : left.x.word(`start${r} + step * 4u`);
    if (isUnsigned) word = `(${word} ^ 0x80808080u)`;
    if (left.hasPadding) word = `select(packed_bytes(vec4(zero_point)), ${word}, is_inside${r})`;
    return isAligned ? word : `${word} & (0xffffffffu >> (32u - 8u * min(4u, depth - step * 4u)))`;
  };
  const { start, read, columnSums } = blockReader(k, weights, shape);
  const needsRowSums = scaling.weightZeroPoints !== undefined || weights.operand.type === "uint8";
  const firstChannel = shape.isGrouped ? "batch * columns + column" : "column";
  const weightZeroPoints = (v: number): string =>
    vectorOf((j) => perChannel(k, scaling.weightZeroPoints, `${firstChannel} + ${4 * v + j}u`)) +
    (weights.operand.type === "uint8" ? " - 128" : "");
  return {
    stepDepth: 4,
    write: (tile) => ({
      start: `${start}
        let zero_point = ${perChannel(k, scaling.zeroPoint, "0u")} - ${isUnsigned ? 128 : 0};
        ${repeat(tile.rows, (r) => `var row_sum${r} = 0;`)}
        ${repeat(tile.vectors, (v) => `var column_sums${v} = ${columnSums ? `select(vec4i(), ${columnSums(v)}, member == 0u)` : "vec4i()"};`)}`,
      step: () => `
        ${repeat(tile.rows, (r) => `let a${r} = ${rowOf(r)};`)}
        ${repeat(needsRowSums ? tile.rows : 0, (r) => `row_sum${r} += $dot(a${r}, 0x01010101u);`)}
        ${repeat(tile.vectors, (v) => `let b${v} = ${read(v, 0)};`)}
        ${repeat(columnSums ? 0 : tile.vectors, (v) => `column_sums${v} += $dots(0x01010101u, b${v});`)}
        ${eachVector(tile, (r, v) => `sum${r}_${v} += $dots(a${r}, b${v});`)}`,
      end: `let terms = select(0, ${k.signed(shape.taps * shape.depth)}, member == 0u);
        ${repeat(tile.vectors, (v) => `let weight_zero_points${v} = ${weightZeroPoints(v)};`)}
        ${eachVector(tile, (r, v) => `sum${r}_${v} -= zero_point * column_sums${v} + weight_zero_points${v} * (row_sum${r} - zero_point * terms);`)}`,
    }),
  };
}
