// Arithmetic, comparisons and logic, whose operands broadcast.
import { typeNumbers } from "../base/arrays.ts";
import { CoreMethods } from "./core_methods.ts";
import type { OperatorOptions, OptionsOrIndex } from "./options.ts";
import { type Operand, Value } from "./value.ts";

function isNumber(operand: Operand): operand is number | bigint {
  return typeof operand === "number" || typeof operand === "bigint";
}

export class ElementwiseMethods extends CoreMethods {
  /** a + b, with broadcasting. */
  add(a: Operand, b: Operand, options?: OptionsOrIndex): Value {
    return this.node("Add", this.#pair(a, b), options);
  }

  /** a - b, with broadcasting. */
  sub(a: Operand, b: Operand, options?: OptionsOrIndex): Value {
    return this.node("Sub", this.#pair(a, b), options);
  }

  /** a * b, with broadcasting. */
  mul(a: Operand, b: Operand, options?: OptionsOrIndex): Value {
    return this.node("Mul", this.#pair(a, b), options);
  }

  /** a / b, with broadcasting. A division of integers rounds towards 0. */
  div(a: Operand, b: Operand, options?: OptionsOrIndex): Value {
    return this.node("Div", this.#pair(a, b), options);
  }

  /** The larger of a and b, or NaN if either is. */
  max(a: Operand, b: Operand, options?: OptionsOrIndex): Value {
    return this.node("Max", this.#pair(a, b), options);
  }

  /** The smaller of a and b, or NaN if either is. */
  min(a: Operand, b: Operand, options?: OptionsOrIndex): Value {
    return this.node("Min", this.#pair(a, b), options);
  }

  /** a to the power of b, with broadcasting. */
  pow(a: Operand, b: Operand, options?: OptionsOrIndex): Value {
    return this.node("Pow", this.#pair(a, b), options);
  }

  /** a where it is not negative, and otherwise a * b, with broadcasting. */
  prelu(a: Operand, b: Operand, options?: OptionsOrIndex): Value {
    const [x, slope] = this.#pair(a, b).map((operand) => this.checked(operand as Value)) as [
      Value,
      Value,
    ];
    // ONNX broadcasts only the slope.
    const widensX = slope.shape?.some((size, axis, { length }) => {
      const own = x.shape?.at(axis - length);
      return x.shape && (own === undefined || (own === 1 && size !== 1));
    });
    const wide = widensX ? this.node("Expand", [x, this.op("Shape", [slope])], options) : x;
    return this.node("PRelu", [wide, slope], options);
  }

  /** a == b, as bool. */
  equal(a: Operand, b: Operand, options?: OptionsOrIndex): Value {
    return this.node("Equal", this.#pair(a, b), options);
  }

  /** a > b, as bool. */
  greater(a: Operand, b: Operand, options?: OptionsOrIndex): Value {
    return this.node("Greater", this.#pair(a, b), options);
  }

  /** a >= b, as bool. */
  greaterOrEqual(a: Operand, b: Operand, options?: OptionsOrIndex): Value {
    return this.node("GreaterOrEqual", this.#pair(a, b), options);
  }

  /** a < b, as bool. */
  lesser(a: Operand, b: Operand, options?: OptionsOrIndex): Value {
    return this.node("Less", this.#pair(a, b), options);
  }

  /** a <= b, as bool. */
  lesserOrEqual(a: Operand, b: Operand, options?: OptionsOrIndex): Value {
    return this.node("LessOrEqual", this.#pair(a, b), options);
  }

  /** Whether a and b are both true. */
  logicalAnd(a: Operand, b: Operand, options?: OptionsOrIndex): Value {
    return this.node("And", this.#pair(this.#truth(a), this.#truth(b)), options);
  }

  /** Whether a or b is true. */
  logicalOr(a: Operand, b: Operand, options?: OptionsOrIndex): Value {
    return this.node("Or", this.#pair(this.#truth(a), this.#truth(b)), options);
  }

  /** Whether exactly one of a and b is true. */
  logicalXor(a: Operand, b: Operand, options?: OptionsOrIndex): Value {
    return this.node("Xor", this.#pair(this.#truth(a), this.#truth(b)), options);
  }

  /** a != b, as bool. */
  notEqual(a: Operand, b: Operand, options?: OptionsOrIndex): Value {
    return this.logicalNot(this.equal(a, b, options));
  }

  /** `yes` where `condition` is true and `no` elsewhere, with broadcasting. */
  where(condition: Value, yes: Operand, no: Operand, options?: OperatorOptions): Value {
    return this.node("Where", [this.#truth(condition), ...this.#pair(yes, no)], options);
  }

  /** Whether each element is false. As in all logical methods and `where`, a uint8 may stand for a bool. */
  logicalNot(x: Value, options?: OptionsOrIndex): Value {
    return this.node("Not", [this.#truth(x)], options);
  }

  /** Whether each element is NaN. */
  isNaN(x: Value, options?: OptionsOrIndex): Value {
    return this.node("IsNaN", [x], options);
  }

  /** Whether each element is Infinity or -Infinity. */
  isInfinite(x: Value, options?: OptionsOrIndex): Value {
    return this.node("IsInf", [x], options);
  }

  /** WebNN's truth values are uint8, of which all but 0 are true. */
  #truth<Given extends Operand>(operand: Given): Given | Value {
    if (!(operand instanceof Value) || operand.type !== "uint8") return operand;
    return this.op("Cast", [operand], { to: typeNumbers.bool });
  }

  #pair(a: Operand, b: Operand): (Value | undefined)[] {
    const other = isNumber(a) ? b : a;
    const type = isNumber(other) ? "float32" : this.checked(other, "an operand").type;
    return [a, b].map((operand) => (isNumber(operand) ? this.scalar(operand, type) : operand));
  }
}
