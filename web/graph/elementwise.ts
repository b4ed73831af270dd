import { checkedType, typeNumbers } from "../base/arrays.ts";
import type { DataType } from "../base/tensor.ts";
import { CoreMethods } from "./core_methods.ts";
import { float, known } from "./options.ts";
import type { Operand, Value } from "./value.ts";

function isNumber(operand: Operand): operand is number | bigint {
  return typeof operand === "number" || typeof operand === "bigint";
}

export class ElementwiseMethods extends CoreMethods {
  /** a + b, with broadcasting. */
  add(a: Operand, b: Operand): Value {
    return this.op("Add", this.#pair(a, b));
  }

  /** a - b, with broadcasting. */
  sub(a: Operand, b: Operand): Value {
    return this.op("Sub", this.#pair(a, b));
  }

  /** a * b, with broadcasting. */
  mul(a: Operand, b: Operand): Value {
    return this.op("Mul", this.#pair(a, b));
  }

  /** a / b, with broadcasting. A division of integers rounds towards 0. */
  div(a: Operand, b: Operand): Value {
    return this.op("Div", this.#pair(a, b));
  }

  /** The larger of a and b, or NaN if either is. */
  max(a: Operand, b: Operand): Value {
    return this.op("Max", this.#pair(a, b));
  }

  /** The smaller of a and b, or NaN if either is. */
  min(a: Operand, b: Operand): Value {
    return this.op("Min", this.#pair(a, b));
  }

  /** a to the power of b, with broadcasting. */
  pow(a: Operand, b: Operand): Value {
    return this.op("Pow", this.#pair(a, b));
  }

  /** a where it is not negative, and otherwise a * b. */
  prelu(a: Operand, b: Operand): Value {
    return this.op("PRelu", this.#pair(a, b));
  }

  /** a == b, as bool. */
  equal(a: Operand, b: Operand): Value {
    return this.op("Equal", this.#pair(a, b));
  }

  /** a > b, as bool. */
  greater(a: Operand, b: Operand): Value {
    return this.op("Greater", this.#pair(a, b));
  }

  /** a >= b, as bool. */
  greaterOrEqual(a: Operand, b: Operand): Value {
    return this.op("GreaterOrEqual", this.#pair(a, b));
  }

  /** a < b, as bool. */
  lesser(a: Operand, b: Operand): Value {
    return this.op("Less", this.#pair(a, b));
  }

  /** a <= b, as bool. */
  lesserOrEqual(a: Operand, b: Operand): Value {
    return this.op("LessOrEqual", this.#pair(a, b));
  }

  /** Whether a and b are both true. */
  logicalAnd(a: Operand, b: Operand): Value {
    return this.op("And", this.#pair(a, b));
  }

  /** Whether a or b is true. */
  logicalOr(a: Operand, b: Operand): Value {
    return this.op("Or", this.#pair(a, b));
  }

  /** Whether exactly one of a and b is true. */
  logicalXor(a: Operand, b: Operand): Value {
    return this.op("Xor", this.#pair(a, b));
  }

  /** a != b, as bool. */
  notEqual(a: Operand, b: Operand): Value {
    return this.logicalNot(this.equal(a, b));
  }

  /** `yes` where `condition` is true and `no` elsewhere, with broadcasting. */
  where(condition: Value, yes: Operand, no: Operand): Value {
    return this.op("Where", [condition, ...this.#pair(yes, no)]);
  }

  /** The opposite of each bool. */
  logicalNot(x: Value): Value {
    return this.op("Not", [x]);
  }

  /** Whether each element is NaN. */
  isNaN(x: Value): Value {
    return this.op("IsNaN", [x]);
  }

  /** x as it is. */
  identity(x: Value): Value {
    return this.op("Identity", [x]);
  }

  /** The absolute value of each element. */
  abs(x: Value): Value {
    return this.op("Abs", [x]);
  }

  /** -x. */
  neg(x: Value): Value {
    return this.op("Neg", [x]);
  }

  /** -1, 0 or 1 for each element. */
  sign(x: Value): Value {
    return this.op("Sign", [x]);
  }

  /** Rounds up. */
  ceil(x: Value): Value {
    return this.op("Ceil", [x]);
  }

  /** Rounds down. */
  floor(x: Value): Value {
    return this.op("Floor", [x]);
  }

  /** Rounds to the nearest integer, ties to even. */
  roundEven(x: Value): Value {
    return this.op("Round", [x]);
  }

  /** 1 / x. */
  reciprocal(x: Value): Value {
    return this.op("Reciprocal", [x]);
  }

  /** The square root. */
  sqrt(x: Value): Value {
    return this.op("Sqrt", [x]);
  }

  /** e to the power of x. */
  exp(x: Value): Value {
    return this.op("Exp", [x]);
  }

  /** The natural logarithm. */
  log(x: Value): Value {
    return this.op("Log", [x]);
  }

  /** The error function. */
  erf(x: Value): Value {
    return this.op("Erf", [x]);
  }

  /** The hyperbolic tangent. */
  tanh(x: Value): Value {
    return this.op("Tanh", [x]);
  }

  /** 1 / (1 + exp(-x)). */
  sigmoid(x: Value): Value {
    return this.op("Sigmoid", [x]);
  }

  /** ln(1 + exp(x)). */
  softplus(x: Value): Value {
    return this.op("Softplus", [x]);
  }

  /** max(x, 0). */
  relu(x: Value): Value {
    return this.op("Relu", [x]);
  }

  /** x times the cumulative distribution function of the standard normal distribution at x. */
  gelu(x: Value): Value {
    return this.op("Gelu", [x]);
  }

  /** x * clamp(x + 3, 0, 6) / 6. */
  hardSwish(x: Value): Value {
    return this.op("HardSwish", [x]);
  }

  /** clamp(alpha * x + beta, 0, 1). By default alpha is 0.2, and beta 0.5. */
  hardSigmoid(x: Value, options?: { alpha?: number; beta?: number }): Value {
    const { alpha, beta } = known(options, "alpha beta");
    return this.op("HardSigmoid", [x], { alpha: float(alpha, "alpha"), beta: float(beta, "beta") });
  }

  /** x where it is not negative, and otherwise alpha * x. By default alpha is 0.01. */
  leakyRelu(x: Value, options?: { alpha?: number }): Value {
    return this.op("LeakyRelu", [x], { alpha: float(known(options, "alpha").alpha, "alpha") });
  }

  /** alpha * x + beta. By default alpha is 1, and beta 0. */
  linear(x: Value, options?: { alpha?: number; beta?: number }): Value {
    const { alpha = 1, beta = 0 } = known(options, "alpha beta");
    return this.add(this.mul(x, float(alpha, "alpha")), float(beta, "beta"));
  }

  /** Limits each element to the range from `minValue` to `maxValue`. You may leave out either. */
  clamp(x: Value, options?: { minValue?: number | bigint; maxValue?: number | bigint }): Value {
    const { minValue, maxValue } = known(options, "minValue maxValue");
    const { type } = this.checked(x);
    const low = this.scalar(minValue === -Infinity ? undefined : minValue, type);
    const high = this.scalar(maxValue === Infinity ? undefined : maxValue, type);
    return this.op("Clip", [x, low, high]);
  }

  /**
   * Converts x to another type. A float that becomes an integer is rounded towards 0, and saturates
   * at 32 or 64 bits. A narrower integer type then keeps the low bits, so 300 as uint8 is 44.
   */
  cast(x: Value, type: DataType): Value {
    return this.op("Cast", [x], { to: typeNumbers[checkedType(type, "the result")] });
  }

  /**
   * round(x / scale) + zeroPoint, in the type of `zeroPoint`. The scale and the zero point must
   * each have one element.
   */
  quantizeLinear(x: Value, scale: Value, zeroPoint?: Value): Value {
    return this.op("QuantizeLinear", [
      x,
      this.#single(scale),
      zeroPoint && this.#single(zeroPoint),
    ]);
  }

  /** (x - zeroPoint) * scale. The scale and the zero point must each have one element. */
  dequantizeLinear(x: Value, scale: Value, zeroPoint?: Value): Value {
    return this.op("DequantizeLinear", [
      x,
      this.#single(scale),
      zeroPoint && this.#single(zeroPoint),
    ]);
  }

  #single(value: Value): Value {
    return this.op("Reshape", [value, this.list([])]);
  }

  #pair(a: Operand, b: Operand): (Value | undefined)[] {
    const other = isNumber(a) ? b : a;
    const type = isNumber(other) ? "float32" : this.checked(other, "an operand").type;
    return [a, b].map((operand) => (isNumber(operand) ? this.scalar(operand, type) : operand));
  }
}
