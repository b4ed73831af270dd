// How a product reads weights that are floats or bytes. Constant weights are uploaded in
// blocks of 4 x 4, in the order that a tile reads them. Others are read where they lie.

import { newArray } from "../../base/arrays.ts";
import { elementCount } from "../../base/shape.ts";
import { denseStrides, type Operand } from "../descriptors.ts";
import { broadcastStrides, offsetOf, rowReader } from "./indexing.ts";
import { type Kernel, type Layout, repeat } from "./kernel.ts";
import type { ProductShape } from "./tiles.ts";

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

function addColumnSums(panels: Int8Array, panelLength: number): void {
  const words = new Int32Array(panels.buffer);
  for (let start = 0; start < panels.length; start += panelLength) {
    const end = start + panelLength - 16;
    for (let i = start; i < end; i++)
      (words[end / 4 + ((i >> 2) & 3)] as number) += panels[i] as number;
  }
}

/**
 * [matrices, columns / 4, taps, depth / 4, a block], padded with zeros. A block of floats has a
 * vector for each position along the depth. One of bytes has a word for each column, and is signed.
 * Each panel of four columns of bytes ends with one more block, which has their sums as int32.
 */
function blockLayout(weights: Weights, { columns, taps, depth }: ProductShape): Layout {
  const { operand, matrices, tapStride, depthStride, columnStride } = weights;
  const steps = Math.ceil(depth / 4);
  const columnBlocks = Math.ceil(columns / 4);
  const count = elementCount(matrices.shape);
  const isBytes = operand.type.endsWith("int8");
  const panelLength = (taps * steps + (isBytes ? 1 : 0)) * 16;
  const length = count * columnBlocks * panelLength;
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
            panel * panelLength + tap * steps * 16,
            Math.min(4, columns - column),
          );
      }
      if (isBytes) addColumnSums(new Int8Array(to.buffer), panelLength);
      return to;
    },
  };
}

interface BlockReader {
  /** Statements that must come before any read. */
  readonly start: string;
  /** Vector `j` of the block at `step` and `tap`, for vector `v` of a tile. Bytes have only one. */
  read(v: number, j: number): string;
  /** Only constant bytes come with these. */
  columnSums?(v: number): string;
}

export function blockReader(k: Kernel, weights: Weights, shape: ProductShape): BlockReader {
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
    const start = `let panel_blocks = ${k.size(shape.taps)} * steps + ${isBytes ? 1 : 0}u;
      let panel = ((${matrixOf(denseStrides(matrices.shape))}) * ((columns + 3u) / 4u) + column / 4u) * panel_blocks;`;
    const block = (v: number): string => `(panel + ${v}u * panel_blocks + tap * steps + step)`;
    const read = (v: number, j: number): string =>
      isBytes
        ? `vec4u(${blocks.at4(`${block(v)} * 4u`)})`
        : blocks.at4(`${block(v)} * 16u + ${4 * j}u`);
    const columnSums = (v: number): string =>
      blocks.at4(`(panel + ${v + 1}u * panel_blocks - 1u) * 4u`);
    return { start, read, columnSums };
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
