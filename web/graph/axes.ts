import { FourlaneError } from "../base/errors.ts";
import { ElementwiseMethods } from "./elementwise.ts";
import { flag, integer, integers, known, oneOf } from "./options.ts";
import type { Value } from "./value.ts";

/** Options for the reductions, such as `reduceSum`. */
export interface ReduceOptions {
  /** The axes to reduce. The default is all of them, and an empty list reduces nothing. */
  axes?: readonly number[] | undefined;
  /** Keeps each reduced axis, with size 1. */
  keepDimensions?: boolean | undefined;
}

function axisIn(options: { axis?: number } | undefined): number {
  return Number(integer(known(options, "axis").axis, "axis", "badAxis") ?? 0);
}

/** Methods that work on axes: reductions, and those that move elements. */
export class AxisMethods extends ElementwiseMethods {
  /** The sum along some axes. */
  reduceSum(x: Value, options?: ReduceOptions): Value {
    return this.#reduce("ReduceSum", x, options);
  }

  /** The mean along some axes. */
  reduceMean(x: Value, options?: ReduceOptions): Value {
    return this.#reduce("ReduceMean", x, options);
  }

  /** The product along some axes. */
  reduceProduct(x: Value, options?: ReduceOptions): Value {
    return this.#reduce("ReduceProd", x, options);
  }

  /** The largest element along some axes. */
  reduceMax(x: Value, options?: ReduceOptions): Value {
    return this.#reduce("ReduceMax", x, options);
  }

  /** The smallest element along some axes. */
  reduceMin(x: Value, options?: ReduceOptions): Value {
    return this.#reduce("ReduceMin", x, options);
  }

  /**
   * The same elements in another shape. One size may be -1, and is then worked out from the others.
   */
  reshape(x: Value, shape: readonly number[]): Value {
    return this.op("Reshape", [x, this.list(integers(shape, "the shape"))], { allowzero: 1 });
  }

  /**
   * Reorders the axes: axis i of the result is axis `permutation[i]` of x. The default reverses
   * them.
   */
  transpose(x: Value, options?: { permutation?: readonly number[] }): Value {
    const { permutation } = known(options, "permutation");
    return this.op("Transpose", [x], { perm: permutation && integers(permutation, "permutation") });
  }

  /** Joins values along an axis. */
  concat(values: readonly Value[], axis: number): Value {
    return this.op("Concat", values, { axis: integer(axis, "axis", "badAxis") });
  }

  /**
   * Splits x along an axis, by default the first. `splits` is either the number of equal parts, or
   * the size of each part.
   */
  split(x: Value, splits: number | readonly number[], options?: { axis?: number }): Value[] {
    const axis = axisIn(options);
    if (typeof splits !== "number") {
      const sizes = this.list(integers(splits, "splits"));
      return this.op("Split", [x, sizes], { axis }, { outputs: splits.length });
    }
    const length = this.checked(x).shape?.at(axis);
    if (typeof length === "number" && length % splits !== 0) {
      throw new FourlaneError("badShape", `an axis of size ${length} has no ${splits} equal parts`);
    }
    return this.op("Split", [x], { axis }, { outputs: splits });
  }

  /**
   * Cuts out a part of x. On each axis, the part begins at `starts` and spans `sizes` elements. A
   * stride of n keeps every n-th of those.
   */
  slice(
    x: Value,
    starts: readonly number[],
    sizes: readonly number[],
    options?: { strides?: readonly number[] },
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
    return this.op("Slice", [x, this.list(starts), this.list(ends), null, steps]);
  }

  /** Broadcasts x to a shape. */
  expand(x: Value, shape: readonly number[]): Value {
    return this.op("Expand", [x, this.list(integers(shape, "the shape"))]);
  }

  /** Repeats x along each axis, as often as `repetitions` says. */
  tile(x: Value, repetitions: readonly number[]): Value {
    return this.op("Tile", [x, this.list(integers(repetitions, "repetitions"))]);
  }

  /**
   * Pads each axis with `before` elements at its start, and `after` at its end. In the default
   * mode, "constant", they are `value`, which is 0 by default.
   */
  pad(
    x: Value,
    before: readonly number[],
    after: readonly number[],
    options?: { mode?: "constant" | "edge" | "reflection"; value?: number | bigint },
  ): Value {
    const given = known(options, "mode value");
    const mode = oneOf(given.mode, "mode", ["constant", "edge", "reflection"]);
    const pads = [
      ...integers(before, "the padding"),
      ...integers(after, "the padding", before.length),
    ];
    const fill = this.scalar(given.value, this.checked(x).type);
    return this.op("Pad", [x, this.list(pads), fill], {
      mode: mode === "reflection" ? "reflect" : mode,
    });
  }

  /**
   * Picks slices along an axis, by default the first. An index that is out of range makes the run
   * throw a `badIndex` error.
   */
  gather(x: Value, indices: Value, options?: { axis?: number }): Value {
    return this.op("Gather", [x, indices], { axis: axisIn(options) });
  }

  /** Picks one element for each index, along an axis. The result is shaped like `indices`. */
  gatherElements(x: Value, indices: Value, options?: { axis?: number }): Value {
    return this.op("GatherElements", [x, indices], { axis: axisIn(options) });
  }

  /**
   * Picks one slice of x for each list of coordinates. The lists lie along the last axis of
   * `indices`.
   */
  gatherND(x: Value, indices: Value): Value {
    return this.op("GatherND", [x, indices]);
  }

  #reduce(opType: string, x: Value, options: ReduceOptions | undefined): Value {
    const { axes, keepDimensions } = known(options, "axes keepDimensions");
    return this.op(opType, [x, axes && this.list(integers(axes, "axes"))], {
      keepdims: flag(keepDimensions, "keepDimensions"),
      noop_with_empty_axes: axes !== undefined,
    });
  }
}
