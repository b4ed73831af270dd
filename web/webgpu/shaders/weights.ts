// The arithmetic of products whose weights are floats or bytes. Constant weights are uploaded in
// blocks of 4 x 4, in the order that a tile reads them. Others are read where they lie.

import { newArray } from "../../base/arrays.ts";
import { elementCount } from "../../base/shape.ts";
import { denseStrides, type IntegerScaling, type Operand } from "../descriptors.ts";
import { perChannel } from "./epilogue.ts";
import { broadcastStrides, hasAlignedRows, offsetOf, rowReader } from "./indexing.ts";
import { type Kernel, type Layout, repeat, vectorOf } from "./kernel.ts";
import { type Arithmetic, eachVector, type ProductShape, type Rows, type Tile } from "./tiles.ts";

/** Where the right factor's elements are. */
export interface Weights {
  readonly operand: Operand;
  /** Its own matrices, and the batches that they broadcast to. */
  readonly matrices: Pick<Operand, "shape" | "strides">;
  readonly batchShape: readonly number[];
  readonly tapStride: number;
  readonly depthStride: number;
  readonly columnStride: number;
}

/**
 * [matrices, columns / 4, taps, depth / 4, a block], padded with zeros. A block of floats has a
 * vector for each position along the depth. One of bytes has a word for each column, and is signed.
 */
function blockLayout(weights: Weights, { columns, taps, depth }: ProductShape): Layout {
  const { operand, matrices, tapStride, depthStride, columnStride } = weights;
  const steps = Math.ceil(depth / 4);
  const columnBlocks = Math.ceil(columns / 4);
  const count = elementCount(matrices.shape);
  const length = count * columnBlocks * taps * steps * 16;
  const isBytes = operand.type.endsWith("int8");
  const shift = operand.type === "uint8" ? 128 : 0;
  const [toDepth, toColumn] = isBytes ? [1, 4] : [4, 1];
  const dense = denseStrides(matrices.shape);
  const startOf = (matrix: number): number =>
    matrices.shape.reduce(
      (start, size, axis) =>
        start +
        (Math.floor(matrix / (dense[axis] as number)) % size) * (matrices.strides[axis] as number),
      0,
    );
  return {
    key: JSON.stringify([matrices, columns, taps, depth, tapStride, depthStride, columnStride]),
    type: isBytes ? "uint32" : operand.type,
    length: isBytes ? length / 4 : length,
    arrange(from) {
      const to = newArray(operand.type, length) as Float32Array;
      const line = (source: number, target: number, width: number): void => {
        for (let i = 0; i < depth; i++) {
          const at = target + (i >> 2) * 16 + (i & 3) * toDepth;
          for (let j = 0; j < width; j++)
            to[at + j * toColumn] =
              (from[source + i * depthStride + j * columnStride] as number) - shift;
        }
      };
      for (let panel = 0; panel < count * columnBlocks; panel++) {
        const column = (panel % columnBlocks) * 4;
        const source = startOf(Math.floor(panel / columnBlocks)) + column * columnStride;
        for (let tap = 0; tap < taps; tap++)
          line(
            source + tap * tapStride,
            (panel * taps + tap) * steps * 16,
            Math.min(4, columns - column),
          );
      }
      return to;
    },
  };
}

/** Reads the block of `step` and `tap` for vector `v` of a tile, a vector of the block at a time. */
function blockReader(k: Kernel, weights: Weights, shape: ProductShape) {
  const { operand, matrices, batchShape } = weights;
  const isBytes = operand.type.endsWith("int8");
  const matrixOf = (strides: readonly number[]): string =>
    offsetOf(
      k,
      "batch",
      batchShape,
      broadcastStrides({ shape: matrices.shape, strides }, batchShape),
    );
  if (operand.isConstant) {
    const blocks = k.use(operand, blockLayout(weights, shape));
    const start = `let panel_blocks = ${k.size(shape.taps)} * steps;
      let panel = ((${matrixOf(denseStrides(matrices.shape))}) * ((columns + 3u) / 4u) + column / 4u) * panel_blocks;`;
    const block = (v: number): string => `(panel + ${v}u * panel_blocks + tap * steps + step)`;
    const read = (v: number, j: number): string =>
      isBytes
        ? `vec4u(${blocks.at4(`${block(v)} * 4u`)})`
        : blocks.at4(`${block(v)} * 16u + ${4 * j}u`);
    return { start, read };
  }

  const { tapStride, depthStride, columnStride } = weights;
  const readRow = rowReader(k, k.use(operand), {
    shape: [...matrices.shape, shape.taps, shape.depth, shape.columns],
    strides: [...matrices.strides, tapStride, depthStride, columnStride],
  });
  const start = `let matrix = ${matrixOf(matrices.strides)};
    ${k.sizes({ tap_stride: tapStride, depth_stride: depthStride })}`;
  const shift = operand.type === "uint8" ? " - 128" : "";
  const row = (v: number, j: number): string => {
    const values = readRow(
      `matrix + tap * tap_stride + (step * 4u + ${j}u) * depth_stride`,
      `column + ${4 * v}u`,
    );
    return `select(vec4<${isBytes ? "i32" : "f32"}>(), ${values}${shift}, step * 4u + ${j}u < depth)`;
  };
  const words = (v: number): string =>
    repeat(4, (j) => `((vec4u(${row(v, j)}) & vec4(255u)) << vec4(${8 * j}u))`, " | ");
  return { start, read: (v: number, j: number): string => (isBytes ? words(v) : row(v, j)) };
}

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
  const { start, read } = blockReader(k, weights, shape);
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
        ${repeat(tile.vectors, (v) => `var column_sums${v} = vec4i();`)}`,
      step: () => `
        ${repeat(tile.rows, (r) => `let a${r} = ${rowOf(r)}; row_sum${r} += $dot(a${r}, 0x01010101u);`)}
        ${repeat(tile.vectors, (v) => `let b${v} = ${read(v, 0)}; column_sums${v} += $dots(0x01010101u, b${v});`)}
        ${eachVector(tile, (r, v) => `sum${r}_${v} += $dots(a${r}, b${v});`)}`,
      end: `let terms = select(0, ${k.signed(shape.taps * shape.depth)}, member == 0u);
        ${repeat(tile.vectors, (v) => `let weight_zero_points${v} = ${weightZeroPoints(v)};`)}
        ${eachVector(tile, (r, v) => `sum${r}_${v} -= zero_point * column_sums${v} + weight_zero_points${v} * (row_sum${r} - zero_point * terms);`)}`,
    }),
  };
}
