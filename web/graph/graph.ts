import { flag, float, known, type OperatorOptions, type OptionsOrIndex } from "./options.ts";
import { TrainingMethods } from "./training.ts";
import type { Value } from "./value.ts";

/**
 * A graph that you build one operator at a time. It has every method of WebNN's
 * `MLGraphBuilder`, with the same options. A method throws if its types or shapes cannot fit, and you can go on
 * using the graph afterwards.
 */
export class Graph extends TrainingMethods {
  /** The matrix product over the last two axes. The axes before them broadcast. */
  matmul(a: Value, b: Value, options?: OptionsOrIndex): Value {
    return this.node("MatMul", [a, b], options);
  }

  /**
   * alpha * a * b + beta * c, where a * b is a matrix product. Either matrix may be transposed
   * first.
   */
  gemm(
    a: Value,
    b: Value,
    options?: OperatorOptions & {
      c?: Value;
      alpha?: number;
      beta?: number;
      aTranspose?: boolean;
      bTranspose?: boolean;
    },
  ): Value {
    const given = known(options, "c alpha beta aTranspose bTranspose");
    return this.node("Gemm", [a, b, given.c], options, {
      alpha: float(given.alpha, "alpha"),
      beta: float(given.beta, "beta"),
      transA: flag(given.aTranspose, "aTranspose"),
      transB: flag(given.bTranspose, "bTranspose"),
    });
  }
}
