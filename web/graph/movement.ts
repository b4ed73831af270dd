// Methods that move elements.
import { FourlaneError } from "../base/errors.ts";
import {
  checkedAxis,
  flag,
  integer,
  integers,
  known,
  type OperatorOptions,
  oneOf,
} from "./options.ts";
import { ReductionMethods } from "./reductions.ts";
import type { Value } from "./value.ts";

/** Options for the methods that work along one axis. */
export interface AlongAxisOptions extends OperatorOptions {
  /** The default is 0, the first. */
  axis?: number | undefined;
}

function axisIn(options: AlongAxisOptions | undefined): number {
  return checkedAxis(known(options, "axis").axis ?? 0);
}

export class MovementMethods extends ReductionMethods {
  /**
   * The same elements in another shape. One size may be -1, and is then worked out from the others.
   */
  reshape(x: Value, shape: readonly number[], options?: OperatorOptions): Value {
    return this.node("Reshape", [x, this.list(integers(shape, "the shape"))], options, {
      allowzero: 1,
    });
  }

  /**
   * Reorders the axes: axis i of the result is axis `permutation[i]` of x. The default reverses
   * them.
   */
  transpose(x: Value, options?: OperatorOptions & { permutation?: readonly number[] }): Value {
    const { permutation } = known(options, "permutation");
    return this.node("Transpose", [x], options, {
      perm: permutation && integers(permutation, "permutation"),
    });
  }

  /** Joins values along an axis. */
  concat(values: readonly Value[], axis: number, options?: OperatorOptions): Value {
    return this.node("Concat", values, options, { axis: integer(axis, "axis", "badAxis") });
  }

  /**
   * Splits x along an axis, by default the first. `splits` is either the number of equal parts, or
   * the size of each part.
   */
  split(x: Value, splits: number | readonly number[], options?: AlongAxisOptions): Value[] {
    const axis = axisIn(options);
    if (typeof splits !== "number") {
      const sizes = this.list(integers(splits, "splits"));
      return this.op(
        "Split",
        [x, sizes],
        { axis },
        { outputs: splits.length, label: options?.label },
      );
    }
    const length = this.checked(x).shape?.at(axis);
    if (typeof length === "number" && length % splits !== 0) {
      throw new FourlaneError("badShape", `an axis of size ${length} has no ${splits} equal parts`);
    }
    return this.op("Split", [x], { axis }, { outputs: splits, label: options?.label });
  }

  /**
   * Cuts out a part of x. On each axis, the part begins at `starts` and spans `sizes` elements. A
   * stride of n keeps every n-th of those.
   */
  slice(
    x: Value,
    starts: readonly number[],
    sizes: readonly number[],
    options?: OperatorOptions & { strides?: readonly number[] },
  ): Value {
    const rank = this.rankOf(x);
    const { strides } = known(options, "strides");
    integers(sizes, "sizes", rank);
    const ends = integers(starts, "starts", rank).map((start, axis) => {
      const end = start + (sizes[axis] as number);
      const length = x.shape?.[axis];
      if (start >= 0 && end >= start && (typeof length !== "number" || end <= length)) return end;
      throw new FourlaneError(
        "badShape",
        `elements ${start} up to ${end} are not all on axis ${axis}`,
      );
    });
    if (strides !== undefined && integers(strides, "strides", rank).some((stride) => stride < 1))
      throw new FourlaneError("badAttribute", "strides must be 1 or more");
    const steps = strides && this.list(strides);
    return this.node("Slice", [x, this.list(starts), this.list(ends), null, steps], options);
  }

  /** Broadcasts x to a shape. */
  expand(x: Value, shape: readonly number[], options?: OperatorOptions): Value {
    return this.node("Expand", [x, this.list(integers(shape, "the shape"))], options);
  }

  /** Repeats x along each axis, as often as `repetitions` says. */
  tile(x: Value, repetitions: readonly number[], options?: OperatorOptions): Value {
    return this.node("Tile", [x, this.list(integers(repetitions, "repetitions"))], options);
  }

  /**
   * Pads each axis with `before` elements at its start, and `after` at its end. In the default
   * mode, "constant", they are `value`, which is 0 by default, and is brought into the range of x's type.
   */
  pad(
    x: Value,
    before: readonly number[],
    after: readonly number[],
    options?: OperatorOptions & {
      mode?: "constant" | "edge" | "reflection";
      value?: number | bigint;
    },
  ): Value {
    const given = known(options, "mode value");
    const mode = oneOf(given.mode, "mode", ["constant", "edge", "reflection"]);
    const pads = [
      ...integers(before, "the padding"),
      ...integers(after, "the padding", before.length),
    ];
    const fill =
      given.value === undefined ? null : this.constant(this.checked(x).type, given.value);
    return this.node("Pad", [x, this.list(pads), fill], options, {
      mode: mode === "reflection" ? "reflect" : mode,
    });
  }

  /**
   * Picks slices along an axis, by default the first. As in all gathers and scatters, the indices are
   * int32, uint32 or int64, a negative one counts from the end, and one that is out of range makes
   * the run throw a `badIndex` error.
   */
  gather(x: Value, indices: Value, options?: AlongAxisOptions): Value {
    return this.node("Gather", [x, this.#signed(indices)], options, { axis: axisIn(options) });
  }

  /** Picks one element for each index, along an axis. The result is shaped like `indices`. */
  gatherElements(x: Value, indices: Value, options?: AlongAxisOptions): Value {
    return this.node("GatherElements", [x, this.#signed(indices)], options, {
      axis: axisIn(options),
    });
  }

  /**
   * Picks one slice of x for each list of coordinates. The lists lie along the last axis of
   * `indices`.
   */
  gatherND(x: Value, indices: Value, options?: OperatorOptions): Value {
    return this.node("GatherND", [x, this.#signed(indices)], options);
  }

  /**
   * A copy of x with each of `updates` in the place that `gatherElements` would take it from. If
   * two have the same place, the later one stays.
   */
  scatterElements(x: Value, indices: Value, updates: Value, options?: AlongAxisOptions): Value {
    return this.node("ScatterElements", [x, this.#signed(indices), updates], options, {
      axis: axisIn(options),
    });
  }

  /** A copy of x with each slice of `updates` in the place that `gatherND` would take it from. */
  scatterND(x: Value, indices: Value, updates: Value, options?: OperatorOptions): Value {
    return this.node("ScatterND", [x, this.#signed(indices), updates], options);
  }

  /** Reverses the order of the elements along `axes`. The default is all of them. */
  reverse(x: Value, options?: OperatorOptions & { axes?: readonly number[] }): Value {
    const { axes = this.axesOf(x) } = known(options, "axes");
    if (integers(axes, "axes").length === 0) return this.identity(x, options);
    const minusOnes = this.list(axes.map(() => -1));
    const ends = this.list(axes.map(() => -(2n ** 63n)));
    return this.node("Slice", [x, minusOnes, ends, this.list(axes), minusOnes], options);
  }

  /**
   * Keeps the upper triangle of each matrix in the last two axes, or the lower one if `upper` is
   * false, and makes the rest 0. The triangle's edge lies `diagonal` places above the main diagonal.
   */
  triangular(x: Value, options?: OperatorOptions & { upper?: boolean; diagonal?: number }): Value {
    const { upper = true, diagonal } = known(options, "upper diagonal");
    const edge = this.scalar(integer(diagonal, "diagonal"), "int64");
    return this.node("Trilu", [x, edge], options, { upper: flag(upper, "upper") });
  }

  /** @internal Transposes between two orders of the same labels. */
  protected reordered<Label>(x: Value, from: Iterable<Label>, to: Iterable<Label>): Value {
    const permutation = Array.from(to, (label) => [...from].indexOf(label));
    return permutation.every((axis, i) => axis === i) ? x : this.transpose(x, { permutation });
  }

  /** @internal */
  protected axesOf(x: Value): number[] {
    return Array.from({ length: this.rankOf(x) }, (_, axis) => axis);
  }

  /** ONNX has no unsigned indices. */
  #signed(indices: Value): Value {
    return this.checked(indices, "the indices").type === "uint32"
      ? this.cast(indices, "int64")
      : indices;
  }
}
