// The engine's descriptors, as src/plan/descriptors.h defines them. Each reader takes the fields in
// the order that src/plan/descriptors.cpp gives them.

import { typeNumbers } from "../base/arrays.ts";
import { elementCount } from "../base/shape.ts";
import type { DataType } from "../base/tensor.ts";

/** A tensor of a descriptor. Its strides count elements. */
export interface Operand {
  readonly type: DataType;
  readonly shape: readonly number[];
  readonly strides: readonly number[];
  /** Its position among the bindings of a dispatch, or else memory that the kernel owns. */
  readonly source: number | OwnMemory;
  readonly isConstant?: boolean;
  /** Of a constant float32 scalar. */
  readonly value?: number | undefined;
}

/** A table, or without `contents` a place for partial results. */
export interface OwnMemory {
  readonly bytes: number;
  readonly contents?: Uint32Array;
}

/** Undefined for strings and the narrow types, which stay on the CPU. */
export const typeOfNumber = (number: number): DataType | undefined =>
  number > typeNumbers.bfloat16
    ? undefined
    : (Object.keys(typeNumbers) as DataType[]).find((type) => typeNumbers[type] === number);

export const denseStrides = (shape: readonly number[]): number[] =>
  shape.map((_, axis) => elementCount(shape.slice(axis + 1)));

// biome-ignore format: These follow the enumerations of kernels/primitives.h.
const unaries = [
  "abs", "negate", "sign", "floor", "ceil", "round", "sqrt", "square", "reciprocal", "exp", "log",
  "tanh", "erf", "sigmoid", "softplus", "gelu", "geluTanh", "hardSwish", "clamp", "hardSigmoid",
  "leakyRelu", "selu", "swish", "sine", "cosine",
] as const;
const binaries = ["add", "subtract", "multiply", "divide", "max", "min", "prelu"] as const;

export class Fields {
  readonly #words: Uint32Array;
  readonly #floats: Float32Array;
  #next = 0;
  #bindings = 0;

  constructor(words: Uint32Array) {
    this.#words = words;
    this.#floats = new Float32Array(words.buffer, words.byteOffset, words.length);
  }

  size = (): number => this.#words[this.#next++] as number;
  signed = (): number => this.size() | 0;
  real = (): number => this.#floats[this.#next++] as number;
  flag = (): boolean => this.size() !== 0;

  choice<const Name>(names: readonly Name[]): Name {
    return names[this.size()] as Name;
  }

  list<Item>(length: number, read: () => Item): Item[] {
    return Array.from({ length }, read);
  }

  optional(isView = false): Operand | undefined {
    const number = this.size();
    if (number === 0) return undefined;
    const type = typeOfNumber(number) as DataType;
    const shape = this.list(this.size(), this.size);
    const strides = isView ? this.list(shape.length, this.signed) : denseStrides(shape);
    const isConstant = this.flag();
    const count = elementCount(shape);
    const value = isConstant && type === "float32" && count === 1 ? this.real() : undefined;
    // An operand without elements has no binding.
    return { type, shape, strides, isConstant, value, source: count > 0 ? this.#bindings++ : -1 };
  }

  dense = (): Operand => this.optional() as Operand;
  view = (): Operand => this.optional(true) as Operand;
}

const axisView = (f: Fields) => ({ outer: f.size(), length: f.size(), inner: f.size() });

const windowAxis = (f: Fields) => ({
  input: f.size(),
  output: f.size(),
  kernel: f.size(),
  stride: f.size(),
  dilation: f.size(),
  padBegin: f.size(),
  padEnd: f.size(),
});

const stages = (f: Fields) =>
  f.list(f.size(), () => ({
    other: f.optional(),
    otherIsFirst: f.flag(),
    binary: f.choice(binaries),
    unary: f.choice(unaries),
    alpha: f.real(),
    beta: f.real(),
  }));

const epilogue = (f: Fields) => ({
  bias: f.optional(),
  residual: f.optional(),
  low: f.real(),
  high: f.real(),
  activations: stages(f),
});

const integerScaling = (f: Fields) => ({
  zeroPoint: f.optional(),
  weightZeroPoints: f.optional(),
  offsets: f.optional(),
  scales: f.optional(),
  yZeroPoint: f.signed(),
});

const matmul = (f: Fields) => ({ a: f.view(), b: f.view(), epilogue: epilogue(f), y: f.dense() });

const convolution = (f: Fields) => ({
  axes: f.list(3, () => windowAxis(f)),
  groups: f.size(),
  isTransposed: f.flag(),
  x: f.dense(),
  weights: f.dense(),
  epilogue: epilogue(f),
  y: f.dense(),
});

const softmax = (f: Fields) => ({
  axis: axisView(f),
  logarithm: f.flag(),
  x: f.dense(),
  y: f.dense(),
});

/** In the order of `Primitive` in src/graph/operator.h, which counts them from 1. */
export const readers = {
  copy: (f: Fields) => ({ from: f.view(), to: f.view() }),
  elementwise: (f: Fields) => ({ x: f.dense(), stages: stages(f), y: f.dense() }),
  reduce: (f: Fields) => ({
    reduction: f.choice(["sum", "mean", "product", "max", "min"]),
    axis: axisView(f),
    x: f.dense(),
    y: f.dense(),
  }),
  matmul,
  convolution,
  pooling: (f: Fields) => ({
    kind: f.choice(["max", "average", "averageWithPadding"]),
    axes: f.list(2, () => windowAxis(f)),
    x: f.dense(),
    y: f.dense(),
  }),
  softmax,
  normalization: (f: Fields) => ({
    rows: f.size(),
    length: f.size(),
    epsilon: f.real(),
    isCentered: f.flag(),
    x: f.dense(),
    scale: f.optional(),
    bias: f.optional(),
    y: f.dense(),
    means: f.optional(),
    inverseDeviations: f.optional(),
  }),
  attention: (f: Fields) => ({
    scale: f.real(),
    cap: f.real(),
    isCausal: f.flag(),
    past: f.size(),
    window: f.size(),
    followsKeyCounts: f.flag(),
    emptyRows: f.choice(["zero", "notANumber", "zeroForNan"]),
    queries: f.view(),
    keys: f.view(),
    values: f.view(),
    bias: f.optional(),
    keyCounts: f.optional(),
    sinks: f.optional(),
    y: f.view(),
    scores: f.optional(),
  }),
  gather: (f: Fields) => ({ axis: axisView(f), x: f.dense(), positions: f.dense(), y: f.dense() }),
  resize: (f: Fields) => ({
    axis: axisView(f),
    taps: f.list(f.size(), () => f.list(f.size(), () => ({ row: f.size(), weightBits: f.size() }))),
    x: f.dense(),
    y: f.dense(),
  }),
  blockMatmul: (f: Fields) => ({
    depth: f.size(),
    columns: f.size(),
    bits: f.size(),
    blockSize: f.size(),
    a: f.dense(),
    weights: f.dense(),
    scales: f.dense(),
    zeroPoints: f.optional(),
    epilogue: epilogue(f),
    y: f.dense(),
  }),
  pointwise: (f: Fields) => ({
    // biome-ignore format: It follows Pointwise::Function.
    name: f.choice(["equal", "unequal", "less", "lessOrEqual", "cast", "where", "quantize", "dequantize"]),
    a: f.dense(),
    b: f.optional(),
    c: f.optional(),
    y: f.dense(),
  }),
  dynamicQuantization: (f: Fields) => ({
    x: f.dense(),
    y: f.dense(),
    scale: f.dense(),
    zeroPoint: f.dense(),
  }),
  integerMatmul: (f: Fields) => ({ scaling: integerScaling(f), ...matmul(f) }),
  integerConvolution: (f: Fields) => ({ scaling: integerScaling(f), ...convolution(f) }),
  quantizedSoftmax: (f: Fields) => ({
    quantization: { xScale: f.real(), yScale: f.real(), yZeroPoint: f.signed() },
    ...softmax(f),
  }),
  rotary: (f: Fields) => ({
    isBatched: f.flag(),
    pairs: f.size(),
    isInterleaved: f.flag(),
    x: f.view(),
    cos: f.dense(),
    sin: f.dense(),
    positions: f.optional(),
    y: f.view(),
  }),
  loss: (f: Fields) => ({
    reduction: f.choice(["mean", "sum", "none"]),
    axis: axisView(f),
    logProbabilities: f.dense(),
    classes: f.dense(),
    weights: f.optional(),
    y: f.dense(),
  }),
};

export type Primitive = keyof typeof readers;
export type Descriptor<Name extends Primitive> = ReturnType<(typeof readers)[Name]>;
export type AxisView = ReturnType<typeof axisView>;
export type WindowAxis = ReturnType<typeof windowAxis>;
export type Stage = ReturnType<typeof stages>[number];
export type Epilogue = ReturnType<typeof epilogue>;
export type IntegerScaling = ReturnType<typeof integerScaling>;

export const primitiveOfNumber = (number: number): Primitive =>
  Object.keys(readers)[number - 1] as Primitive;
