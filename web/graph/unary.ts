// Functions of one element, and the activations.
import type { ElementType } from "../base/tensor.ts";
import { nearestIn } from "./constants.ts";
import { ElementwiseMethods } from "./elementwise.ts";
import { float, known, type OperatorOptions, type OptionsOrIndex } from "./options.ts";
import type { Value } from "./value.ts";

export class UnaryMethods extends ElementwiseMethods {
  /** x as it is. */
  identity(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Identity", [x], options);
  }

  /** The absolute value of each element. */
  abs(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Abs", [x], options);
  }

  /** -x. */
  neg(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Neg", [x], options);
  }

  /** -1, 0 or 1 for each element. */
  sign(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Sign", [x], options);
  }

  /** Rounds up. */
  ceil(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Ceil", [x], options);
  }

  /** Rounds down. */
  floor(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Floor", [x], options);
  }

  /** Rounds to the nearest integer, ties to even. */
  roundEven(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Round", [x], options);
  }

  /** 1 / x. */
  reciprocal(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Reciprocal", [x], options);
  }

  /** The square root. */
  sqrt(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Sqrt", [x], options);
  }

  /** e to the power of x. */
  exp(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Exp", [x], options);
  }

  /** The natural logarithm. */
  log(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Log", [x], options);
  }

  /** The sine of x, in radians. */
  sin(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Sin", [x], options);
  }

  /** The cosine of x, in radians. */
  cos(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Cos", [x], options);
  }

  /** The tangent of x, in radians. */
  tan(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Tan", [x], options);
  }

  /** The error function. */
  erf(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Erf", [x], options);
  }

  /** The hyperbolic tangent. */
  tanh(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Tanh", [x], options);
  }

  /** 1 / (1 + exp(-x)). */
  sigmoid(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Sigmoid", [x], options);
  }

  /** ln(1 + exp(x)). */
  softplus(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Softplus", [x], options);
  }

  /** x / (1 + abs(x)). */
  softsign(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Softsign", [x], options);
  }

  /** max(x, 0). */
  relu(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Relu", [x], options);
  }

  /** x times the cumulative distribution function of the standard normal distribution at x. */
  gelu(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Gelu", [x], options);
  }

  /** x * clamp(x + 3, 0, 6) / 6. */
  hardSwish(x: Value, options?: OptionsOrIndex): Value {
    return this.node("HardSwish", [x], options);
  }

  /** clamp(alpha * x + beta, 0, 1). By default alpha is 0.2, and beta 0.5. */
  hardSigmoid(x: Value, options?: OperatorOptions & { alpha?: number; beta?: number }): Value {
    const { alpha, beta } = known(options, "alpha beta");
    return this.node("HardSigmoid", [x], options, {
      alpha: float(alpha, "alpha"),
      beta: float(beta, "beta"),
    });
  }

  /** x where it is not negative, and otherwise alpha * x. By default alpha is 0.01. */
  leakyRelu(x: Value, options?: OperatorOptions & { alpha?: number }): Value {
    return this.node("LeakyRelu", [x], options, {
      alpha: float(known(options, "alpha").alpha, "alpha"),
    });
  }

  /** x where it is not negative, and otherwise alpha * (exp(x) - 1). By default alpha is 1. */
  elu(x: Value, options?: OperatorOptions & { alpha?: number }): Value {
    return this.node("Elu", [x], options, { alpha: float(known(options, "alpha").alpha, "alpha") });
  }

  /** alpha * x + beta. By default alpha is 1, and beta 0. */
  linear(x: Value, options?: OperatorOptions & { alpha?: number; beta?: number }): Value {
    const { alpha = 1, beta = 0 } = known(options, "alpha beta");
    return this.add(this.mul(x, float(alpha, "alpha"), options), float(beta, "beta"), options);
  }

  /**
   * Limits each element to the range from `minValue` to `maxValue`. You may leave out either. Each
   * is first brought into the range of x's type, and NaN sets no limit on floats.
   */
  clamp(
    x: Value,
    options?: OperatorOptions & { minValue?: number | bigint; maxValue?: number | bigint },
  ): Value {
    const { minValue = -Infinity, maxValue = Infinity } = known(options, "minValue maxValue");
    const { type } = this.checked(x);
    const bound = (value: number | bigint, open: number): Value | undefined =>
      value === open || Number.isNaN(nearestIn(type, value))
        ? undefined
        : this.constant(type, value);
    return this.node("Clip", [x, bound(minValue, -Infinity), bound(maxValue, Infinity)], options);
  }

  /**
   * Converts x to another type. A float that becomes an integer is rounded towards 0, and saturates
   * at 32 or 64 bits. A narrower integer type then keeps the low bits, so 300 as uint8 is 44.
   */
  cast(x: Value, type: ElementType, options?: OperatorOptions): Value {
    return this.node("Cast", [x], options, { to: this.typeNumber(type, "the result") });
  }
}
