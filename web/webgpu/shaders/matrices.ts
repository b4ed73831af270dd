// Matrix products.

import { elementCount } from "../../base/shape.ts";
import type { Descriptor, IntegerScaling, Operand } from "../descriptors.ts";
import { floatArithmetic, integerArithmetic, multiplyBlocks } from "./arithmetic.ts";
import { broadcastStrides, offsetOf, rowReader } from "./indexing.ts";
import { Declined, type Kernel, repeat, vectorOf } from "./kernel.ts";
import { type Arithmetic, type ProductShape, type Rows, tiledProduct } from "./tiles.ts";
import type { Weights } from "./weights.ts";

/** The rows of `a`, repeated to fill `rowShape`. */
function matrixRows(k: Kernel, a: Operand, rowShape: readonly number[]): Rows {
  const own = { shape: a.shape.slice(0, -1), strides: a.strides };
  const startOf = offsetOf(k, "row", rowShape, broadcastStrides(own, rowShape));
  k.define(`fn $row_start(row: u32) -> u32 { return ${startOf}; }`);
  return {
    x: k.use(a),
    form: a,
    hasPadding: false,
    start: (r, row) => `let start${r} = $row_start(batch * rows + ${row});`,
    atTap: () => "",
  };
}

export function matmul(k: Kernel, d: Descriptor<"matmul"> & { scaling?: IntegerScaling }): void {
  const { a, b, y, scaling } = d;
  const isColumn = b.shape.length === 1;
  const columns = isColumn ? 1 : (b.shape.at(-1) as number);
  const matrices = { shape: b.shape.slice(0, -2), strides: b.strides.slice(0, -2) };
  const ownRows = a.shape.at(-2) ?? 1;
  const batchShape = y.shape.slice(0, Math.max(a.shape.length, b.shape.length, 2) - 2);
  // With one matrix of weights, the rows of all batches are those of one product.
  const hasOneMatrix = elementCount(matrices.shape) === 1;
  const batches = hasOneMatrix ? 1 : elementCount(batchShape);
  const shape: ProductShape = {
    batches,
    rows: (elementCount(batchShape) * ownRows) / batches,
    columns,
    taps: 1,
    depth: a.shape.at(-1) as number,
    isGrouped: false,
  };
  const left = matrixRows(k, a, [...batchShape, ownRows]);
  const weights: Weights = {
    operand: b,
    matrices,
    batchShape,
    tapStride: 0,
    depthStride: b.strides.at(isColumn ? -1 : -2) as number,
    columnStride: isColumn ? 0 : (b.strides.at(-1) as number),
  };
  const arithmetic = scaling
    ? integerArithmetic(k, shape, left, weights, scaling)
    : floatArithmetic(k, shape, left, weights);
  tiledProduct(k, shape, left, arithmetic, d);
}

/** The weights stay packed. A step takes part of one block, and widens a word of each column at a time. */
function blockArithmetic(k: Kernel, d: Descriptor<"blockMatmul">, left: Rows): Arithmetic {
  const { depth, columns, bits, blockSize, zeroPoints } = d;
  if (blockSize % 16 !== 0) throw new Declined("takes blocks of a multiple of 16 weights");
  const stepDepth = blockSize % 32 === 0 ? 32 : 16;
  const perWord = 32 / bits;
  const blocks = Math.ceil(depth / blockSize);
  const readRow = rowReader(k, left.x, left.form);
  const rowOf = (r: number, first: string): string => {
    const values = readRow(`start${r}`, first);
    return depth % stepDepth === 0 ? values : `select(vec4f(), ${values}, ${first} < depth)`;
  };
  const [weights, scales] = [k.use(d.weights), k.use(d.scales)];
  const zeros = zeroPoints && k.use(zeroPoints);
  const zeroBytes = zeroPoints && k.size(elementCount(zeroPoints.shape) / columns);
  const zeroPointOf = (column: string): string => {
    if (zeros === undefined) return `${2 ** (bits - 1)}f`;
    if (zeros.type === "float32") return zeros.at(`${column} * blocks + block`);
    if (bits === 8) return `f32(${zeros.at(`${column} * ${zeroBytes} + block`)})`;
    return `f32((${zeros.at(`${column} * ${zeroBytes} + block / 2u`)} >> (block % 2u * 4u)) & 15)`;
  };
  const ofColumns = (v: number, read: (column: string) => string): string =>
    vectorOf((j) => read(`(column + ${4 * v + j}u)`));
  return {
    stepDepth,
    write: (tile) => ({
      start: k.sizes({ blocks, column_bytes: elementCount(d.weights.shape) / columns }),
      step(sums, scalar) {
        const widened = (v: number, at: number): string =>
          `vec4<${scalar}>((vec4f((words${v} >> vec4(${at * bits}u)) & vec4(${2 ** bits - 1}u)) - zero_points${v}) * scales${v})`;
        const four = (part: number): string => `{
          ${repeat(tile.rows, (r) => `let a${r} = vec4<${scalar}>(${rowOf(r, `first + ${4 * part}u`)});`)}
          ${repeat(tile.vectors, (v) => repeat(4, (j) => `let b${v}_${j} = ${widened(v, 4 * part + j)};`))}
          ${multiplyBlocks(tile, sums)}
        }`;
        return `let block = step / ${blockSize / stepDepth}u;
          ${repeat(
            tile.vectors,
            (
              v,
            ) => `let scales${v} = ${ofColumns(v, (column) => scales.at(`${column} * blocks + block`))};
              let zero_points${v} = ${ofColumns(v, zeroPointOf)};`,
          )}
          for (var word = 0u; word < ${stepDepth / perWord}u; word++) {
            let first = step * ${stepDepth}u + word * ${perWord}u;
            ${repeat(tile.vectors, (v) => `let words${v} = ${ofColumns(v, (column) => weights.word(`${column} * column_bytes + first / ${8 / bits}u`))};`)}
            ${repeat(perWord / 4, four)}
          }`;
      },
    }),
  };
}

export function blockMatmul(k: Kernel, d: Descriptor<"blockMatmul">): void {
  const { a, depth, columns } = d;
  const rowShape = a.shape.slice(0, -1);
  const shape = {
    batches: 1,
    rows: elementCount(rowShape),
    columns,
    taps: 1,
    depth,
    isGrouped: false,
  };
  const left = matrixRows(k, a, rowShape);
  tiledProduct(k, shape, left, blockArithmetic(k, d, left), d);
}
