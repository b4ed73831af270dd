// Elementwise expressions, comparisons, casts and quantization.

import type { DataType } from "../../base/tensor.ts";
import type { Descriptor, Operand, Stage } from "../descriptors.ts";
import { broadcastAt } from "./indexing.ts";
import { Declined, type Kernel, scalarOf, widthOf } from "./kernel.ts";

/** Of `x`, and of the stage's `alpha` and `beta`. A NaN is passed on around them. */
const unaries: Record<Stage["unary"], string> = {
  abs: "abs(x)",
  negate: "-x",
  sign: "sign(x)",
  floor: "floor(x)",
  ceil: "ceil(x)",
  round: "round(x)",
  sqrt: "select(sqrt(x), not_a_number(), x < 0)",
  square: "x * x",
  reciprocal: "1 / x",
  exp: "exponential(x)",
  log: "logarithm(x)",
  tanh: "hyperbolic_tangent(x)",
  erf: "error_function(x)",
  sigmoid: "logistic(x)",
  softplus: "max(x, 0) + log_one_plus(exponential(-abs(x)))",
  gelu: "x * normal_distribution(x)",
  geluTanh: "x * logistic(1.5957691216 * (x + 0.044715 * x * x * x))",
  hardSwish: "x * saturate(x / 6 + 0.5)",
  clamp: "min(max(x, alpha), beta)",
  hardSigmoid: "saturate(alpha * x + beta)",
  leakyRelu: "select(x, alpha * x, x < 0)",
  selu: "beta * select(alpha * exp_minus_one(min(x, 0)), x, x > 0)",
  swish: "x * logistic(alpha * x)",
  sine: "shifted_sine(abs(x), select(0u, 2u, x < 0))",
  cosine: "shifted_sine(abs(x), 1u)",
};

const binaries: Record<Stage["binary"], string> = {
  add: "a + b",
  subtract: "a - b",
  multiply: "a * b",
  divide: "quotient(a, b)",
  max: "larger(a, b)",
  min: "smaller(a, b)",
  prelu: "select(a, a * b, a < 0)",
};

/** Statements that apply the stages to the variable `x`, which is element `i` of `shape`. */
export function applyStages(k: Kernel, stages: readonly Stage[], shape: readonly number[]): string {
  const statements = stages.map(({ other, otherIsFirst, binary, unary, alpha, beta }) => {
    if (other === undefined) {
      return `{ let alpha = ${k.real(alpha)}; let beta = ${k.real(beta)};
        x = select(${unaries[unary]}, x, is_nan(x)); }`;
    }
    const [flowing, given] = otherIsFirst ? "ba" : "ab";
    return `{ let ${flowing} = x; let ${given} = ${broadcastAt(k, other, shape, "i")};
      x = ${binaries[binary]}; }`;
  });
  return statements.join("\n");
}

export function elementwise(k: Kernel, { x, stages, y }: Descriptor<"elementwise">): void {
  const first = broadcastAt(k, x, y.shape, "i");
  k.map(y, `var x = ${first};\n${applyStages(k, stages, y.shape)}\nreturn x;`);
}

/** The least and the largest value of an integer type, as far as float32 holds them. */
function rangeOf(type: DataType): [number, number] {
  const levels = 2 ** (8 * widthOf(type));
  if (type === "int32") return [-(2 ** 31), 2 ** 31 - 128];
  return type.startsWith("int") ? [-levels / 2, levels / 2 - 1] : [0, levels - 1];
}

/** Rounds `scaled`, adds the i32 `zeroPoint`, and saturates to `type`. */
export function quantized(scaled: string, zeroPoint: string, type: DataType): string {
  const [low, high] = rangeOf(type);
  return `i32(min(max(round(${scaled}) + f32(${zeroPoint}), ${low}), ${high}))`;
}

function cast(from: DataType, to: DataType): string {
  const isFloat = scalarOf(from) === "f32";
  // Bits tell a NaN and a subnormal from 0, where a comparison might not.
  if (to === "bool") return isFloat ? "i32((bitcast<u32>(a) << 1u) != 0u)" : "i32(a != 0)";
  if (scalarOf(to) === "f32") return "f32(a)";
  if (!isFloat) return "a";
  const [low, high] = rangeOf(to);
  const inRange = `select(i32(clamp(a, ${low}, ${high})), 0, is_nan(a))`;
  return to === "int32" ? `select(${inRange}, 0x7fffffff, a > ${high})` : inRange;
}

const comparisons = { equal: "==", unequal: "==", less: "<", lessOrEqual: "<=" };

export function pointwise(k: Kernel, { name, a, b, c, y }: Descriptor<"pointwise">): void {
  for (const { type } of [a, b ?? a, c ?? a, y]) {
    // A shader holds every integer as an i32.
    if (widthOf(type) > 4 || type === "uint32") throw new Declined(`lacks ${type}`);
  }
  if (y.type === "bfloat16") throw new Declined("cannot round to bfloat16");
  const read = (operand: Operand | undefined): string =>
    operand ? broadcastAt(k, operand, y.shape, "i") : "0i";
  let value: string;
  if (name === "cast") value = cast(a.type, y.type);
  else if (name === "where") value = "select(c, b, a != 0)";
  else if (name === "quantize") value = quantized("quotient(a, b)", "c", y.type);
  else if (name === "dequantize") value = "f32(a - c) * b";
  else {
    const areNumbers = scalarOf(a.type) === "f32" ? " & !is_nan(a) & !is_nan(b)" : "";
    value = `i32(${name === "unequal" ? "!" : ""}((a ${comparisons[name]} b)${areNumbers}))`;
  }
  k.map(y, `let a = ${read(a)}; let b = ${read(b)}; let c = ${read(c)};\nreturn ${value};`);
}
