// Methods that combine the elements along some axes.
import { checkedAxis, flag, integers, known, type OperatorOptions, oneOf } from "./options.ts";
import { UnaryMethods } from "./unary.ts";
import type { Value } from "./value.ts";

/** Options for the reductions, such as `reduceSum`. */
export interface ReduceOptions extends OperatorOptions {
  /**
   * The axes to reduce. The default is all of them. With an empty list, each element is reduced
   * alone, so `reduceL1` then gives its absolute value.
   */
  axes?: readonly number[] | undefined;
  /** Keeps each reduced axis, with size 1. */
  keepDimensions?: boolean | undefined;
}

/** Options for `argMin` and `argMax`. */
export interface ArgMinMaxOptions extends OperatorOptions {
  /** Keeps the axis, with size 1. */
  keepDimensions?: boolean | undefined;
  /** The type of the indices. The default is "int32". */
  outputDataType?: "int32" | "int64" | undefined;
}

export class ReductionMethods extends UnaryMethods {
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

  /** The sum of the absolute values along some axes. */
  reduceL1(x: Value, options?: ReduceOptions): Value {
    return this.#reduce("ReduceL1", x, options);
  }

  /** The square root of the sum of the squares along some axes. */
  reduceL2(x: Value, options?: ReduceOptions): Value {
    return this.#reduce("ReduceL2", x, options);
  }

  /** The sum of the squares along some axes. */
  reduceSumSquare(x: Value, options?: ReduceOptions): Value {
    return this.#reduce("ReduceSumSquare", x, options);
  }

  /** The logarithm of the sum along some axes. */
  reduceLogSum(x: Value, options?: ReduceOptions): Value {
    return this.#reduce("ReduceLogSum", x, options);
  }

  /** The logarithm of the sum of exp(x) along some axes. Large elements do not overflow it. */
  reduceLogSumExp(x: Value, options?: ReduceOptions): Value {
    return this.#reduce("ReduceLogSumExp", x, options);
  }

  /** The index of the smallest element along an axis. Of several, it is the first. */
  argMin(x: Value, axis: number, options?: ArgMinMaxOptions): Value {
    return this.#indexOf("ArgMin", x, axis, options);
  }

  /** The index of the largest element along an axis. Of several, it is the first. */
  argMax(x: Value, axis: number, options?: ArgMinMaxOptions): Value {
    return this.#indexOf("ArgMax", x, axis, options);
  }

  /**
   * The running sum along an axis. With `exclusive`, each sum leaves out the element in its own
   * place. With `reversed`, the sums start at the end.
   */
  cumulativeSum(
    x: Value,
    axis: number,
    options?: OperatorOptions & { exclusive?: boolean; reversed?: boolean },
  ): Value {
    const { exclusive, reversed } = known(options, "exclusive reversed");
    return this.node("CumSum", [x, this.scalar(checkedAxis(axis), "int64")], options, {
      exclusive: flag(exclusive, "exclusive"),
      reverse: flag(reversed, "reversed"),
    });
  }

  #reduce(opType: string, x: Value, options: ReduceOptions | undefined): Value {
    const { axes, keepDimensions } = known(options, "axes keepDimensions");
    return this.node(opType, [x, axes && this.list(integers(axes, "axes"))], options, {
      keepdims: flag(keepDimensions, "keepDimensions"),
      noop_with_empty_axes: axes !== undefined,
    });
  }

  #indexOf(opType: string, x: Value, axis: number, options: ArgMinMaxOptions | undefined): Value {
    const { keepDimensions, outputDataType } = known(options, "keepDimensions outputDataType");
    const type = oneOf(outputDataType, "outputDataType", ["int32", "int64"]) ?? "int32";
    const indices = this.node(opType, [x], options, {
      axis: checkedAxis(axis),
      keepdims: flag(keepDimensions, "keepDimensions"),
    });
    return this.cast(indices, type);
  }
}
