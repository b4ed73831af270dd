// One tiled product serves matrices and convolutions, in floats, in bytes and with weights in
// blocks. An invocation holds a tile of sums in registers, as vectors of four columns. `Rows` says
// where the left factor's rows are, and `Arithmetic` how the weights are read and multiplied.

import type { Epilogue, IntegerScaling, Operand } from "../descriptors.ts";
import { defineEpilogue } from "./epilogue.ts";
import { type Accessor, type Kernel, repeat, vectorOf } from "./kernel.ts";
import { teamSize, teamSums } from "./teams.ts";

/** A row of a convolution has `depth` elements at each of its taps. A matrix has one tap. */
export interface ProductShape {
  readonly batches: number;
  readonly rows: number;
  readonly columns: number;
  readonly taps: number;
  readonly depth: number;
  /** Whether the batches are the groups of a convolution, whose results lie side by side. */
  readonly isGrouped: boolean;
}

export interface Rows {
  readonly x: Accessor;
  /** Its last axis is that of the depth. The others tell whether rows start at whole vectors. */
  readonly form: Pick<Operand, "shape" | "strides">;
  /** Whether a tap may lie in the padding. `is_inside<r>` then tells. */
  readonly hasPadding: boolean;
  /** Statements for row `r` of a tile, which is `row` of `batch`: first once, and then for each `tap`. */
  start(r: number, row: string): string;
  /** Together, the two declare `start<r>`, the index of the first element. */
  atTap(r: number): string;
}

export interface Tile {
  readonly rows: number;
  /** Of four columns each, from `column` on. */
  readonly vectors: number;
  /** The lanes that share the tile, and take turns in its steps. */
  readonly team: number;
}

export interface Arithmetic {
  /** The elements along the depth that one step takes. */
  readonly stepDepth: number;
  write(tile: Tile): {
    start?: string;
    /** Adds the products of `step` to each `<sums><r>_<v>`, which are vectors of `scalar`. */
    step(sums: string, scalar: string): string;
    end?: string;
  };
}

export const eachVector = (tile: Tile, write: (r: number, v: number) => string, separator = "\n") =>
  repeat(tile.rows, (r) => repeat(tile.vectors, (v) => write(r, v), separator), separator);

function tileFor({ batches, rows, columns, depth }: ProductShape, stepDepth: number): Tile {
  const height = rows >= 32 ? 8 : rows >= 3 ? 4 : 1;
  const vectors = rows >= 32 && columns > 4 ? 2 : 1;
  const tiles = batches * Math.ceil(rows / height) * Math.ceil(columns / 4 / vectors);
  // Joining a large tile's sums costs more, so each lane must have more to do.
  const leastDepthEach = height === 1 ? 32 : 64;
  return {
    rows: height,
    vectors,
    team: teamSize(tiles, depth, Math.max(leastDepthEach, stepDepth)),
  };
}

/** The loop over the depth. In float16, sums of 32 products at a time move on to float32. */
function stepsOf(k: Kernel, tile: Tile, arithmetic: Arithmetic, isInteger: boolean) {
  const { start = "", step, end = "" } = arithmetic.write(tile);
  const { team } = tile;
  if (isInteger || !k.abilities.multipliesInHalf) {
    const loop = `for (var step = member; step < steps; step += ${team}u) {
      ${step("sum", "f32")}
    }`;
    return { start, loop, end };
  }
  const stride = team * Math.ceil(32 / arithmetic.stepDepth);
  const loop = `for (var run = member; run < steps; run += ${stride}u) {
    ${eachVector(tile, (r, v) => `var partial${r}_${v} = vec4<f16>();`)}
    for (var step = run; step < min(steps, run + ${stride}u); step += ${team}u) {
      ${step("partial", "f16")}
    }
    ${eachVector(tile, (r, v) => `sum${r}_${v} += vec4f(partial${r}_${v});`)}
  }`;
  return { start, loop, end };
}

export function tiledProduct(
  k: Kernel,
  shape: ProductShape,
  left: Rows,
  arithmetic: Arithmetic,
  result: { epilogue: Epilogue; scaling?: IntegerScaling; y: Operand },
): void {
  const { batches, rows, columns, taps, depth, isGrouped } = shape;
  const tile = tileFor(shape, arithmetic.stepDepth);
  const { team, vectors } = tile;
  const rowTiles = Math.ceil(rows / tile.rows);
  const columnTiles = Math.ceil(columns / 4 / vectors);
  const sumType = result.scaling ? "vec4i" : "vec4f";
  const { start, loop, end } = stepsOf(k, tile, arithmetic, result.scaling !== undefined);
  const sums = eachVector(tile, (r, v) => `sum${r}_${v}`).split("\n");
  defineEpilogue(k, result);
  const y = k.use(result.y);
  const element = (j: string): string => `$epilogue(sums[at][${j}], channel + ${j}, i + ${j})`;
  const store =
    columns % 4 === 0
      ? y.set4(
          "i",
          vectorOf((j) => element(`${j}u`)),
        )
      : `for (var j = 0u; j < min(4u, columns - own_column); j++) { ${y.set("i + j", element("j"))} }`;

  k.main(
    batches * rowTiles * columnTiles * team,
    batches * rows * taps * depth * columnTiles,
    `${k.sizes({ batches, rows, columns, depth, row_tiles: rowTiles, column_tiles: columnTiles })}
    let member = invocation % ${team}u;
    let batch = invocation / ${team}u / (row_tiles * column_tiles);
    let tile = invocation / ${team}u % (row_tiles * column_tiles);
    // Tiles are counted down bands of 8, so that a workgroup shares both rows and columns.
    let band = tile / (8u * row_tiles) * 8u;
    let band_width = min(8u, column_tiles - band);
    let in_band = tile - band * row_tiles;
    let row = in_band / band_width * ${tile.rows}u;
    let column = (band + in_band % band_width) * ${4 * vectors}u;
    ${team === 1 ? "if (batch >= batches) { return; }" : ""}
    let steps = ${k.size(Math.ceil(depth / arithmetic.stepDepth))};
    ${repeat(tile.rows, (r) => left.start(r, `min(row + ${r}u, rows - 1u)`))}
    ${start}
    ${eachVector(tile, (r, v) => `var sum${r}_${v} = ${sumType}();`)}
    for (var tap = 0u; tap < ${taps === 1 ? "1u" : k.size(taps)}; tap++) {
      ${repeat(tile.rows, left.atTap)}
      ${loop}
    }
    ${end}
    ${teamSums(k, team, sumType, "sums", sums)}
    for (var at = member; at < ${k.size(sums.length)}; at += ${team}u) {
      let own_row = row + at / ${vectors}u;
      let own_column = column + at % ${vectors}u * 4u;
      if (batch >= batches || own_row >= rows || own_column >= columns) { continue; }
      let channel = ${isGrouped ? "batch * columns + own_column" : "own_column"};
      let i = ${isGrouped ? "own_row * batches" : "(batch * rows + own_row)"} * columns + channel;
      ${store}
    }`,
  );
}
