// The WGSL functions behind an Accessor. Every buffer is an array of words, whatever its elements,
// so that operands of different types can share one binding.

import { type Accessor, repeat, scalarOf, vectorOf, widthOf } from "./kernel.ts";

/** The elements of a binding. Neighbours that share a word are written by atomics. */
export type BindingType = "u32" | "vec4u" | "atomic<u32>";

/** Where an accessor's elements are, in one shader. */
export interface Storage {
  /** The names of the bindings. There are several only for a constant that had to be split. */
  readonly bindings: readonly string[];
  readonly type: BindingType;
  /** The bytes in each binding but the last. */
  readonly partBytes: number;
  /** WGSL for the index of the first element, and whether that is a multiple of 4. */
  readonly offset: string;
  readonly isAligned: boolean;
}

/** The type that suits this accessor. A binding that several share must suit them all. */
export function bindingTypeOf(accessor: Accessor, isAligned: boolean): BindingType {
  const { forms, type, writes } = accessor;
  if (widthOf(type) < 4) return writes ? "atomic<u32>" : "u32";
  return isAligned && !forms.has("at") && !forms.has("set") ? "vec4u" : "u32";
}

export function sharedBindingType(a: BindingType, b: BindingType): BindingType {
  return a === "vec4u" || b === "atomic<u32>" ? b : a;
}

const oneByOne = ({ name }: Accessor): string => vectorOf((j) => `${name}_at(i + ${j}u)`);

/** For an operand that is not read from memory: `producer` computes it in the same dispatch. */
export function forwardingFunctions(accessor: Accessor, producer: string, offset: string): string {
  const { name } = accessor;
  return `fn ${name}_at(i: u32) -> f32 { return ${producer}value(${offset} + i); }
    fn ${name}_at4(i: u32) -> vec4f { return ${oneByOne(accessor)}; }`;
}

function readingFunctions(accessor: Accessor, storage: Storage): string {
  const { name, type, forms } = accessor;
  const { bindings, offset, isAligned } = storage;
  const scalar = scalarOf(type);
  const width = widthOf(type);
  const isVector = storage.type === "vec4u";
  const perPart = storage.partBytes / (isVector ? 16 : 4);
  const parts = bindings.map((binding, part) => {
    const place = `${binding}[i - ${part * perPart}u]`;
    const value = storage.type === "atomic<u32>" ? `atomicLoad(&${place})` : place;
    if (part === bindings.length - 1) return `return ${value};`;
    return `if (i < ${(part + 1) * perPart}u) { return ${value}; }`;
  });
  let source = `fn ${name}_load(i: u32) -> ${isVector ? "vec4u" : "u32"} { ${parts.join(" ")} }\n`;
  const add = (form: string, result: string, value: string): void => {
    source += `fn ${name}_${form}(i: u32) -> ${result} { let e = ${offset} + i; return ${value}; }\n`;
  };
  const load = (index: string): string => `${name}_load(${index})`;

  if (isVector) {
    add("at4", `vec4<${scalar}>`, `bitcast<vec4<${scalar}>>(${load("e / 4u")})`);
    return source;
  }
  const word = load(width < 4 ? `e / ${4 / width}u` : `e * ${width / 4}u`);
  const field = (from: string): string =>
    `extractBits(${from}, e % ${4 / width}u * ${8 * width}u, ${8 * width}u)`;
  let element = `bitcast<${scalar}>(${word})`;
  if (type === "float16") element = `unpack2x16float(${field(word)}).x`;
  else if (type === "bfloat16") element = `bitcast<f32>(${field(word)} << 16u)`;
  else if (width < 4) element = type.startsWith("int") ? field(element) : `i32(${field(word)})`;
  add("at", scalar, element);

  if (forms.has("at4")) {
    const pair = (j: number): string => `unpack2x16float(${load(`e / 2u + ${j}u`)})`;
    const hasPairs = type === "float16" && isAligned;
    add("at4", `vec4<${scalar}>`, hasPairs ? `vec4(${pair(0)}, ${pair(1)})` : oneByOne(accessor));
  }
  if (forms.has("word"))
    add("word", "u32", isAligned ? word : `packed_bytes(${oneByOne(accessor)})`);
  return source;
}

function writingFunctions({ name, type, forms }: Accessor, storage: Storage): string {
  const [binding] = storage.bindings;
  const scalar = scalarOf(type);
  const width = widthOf(type);
  const define = (form: string, valueType: string, body: string): string =>
    `fn ${name}_${form}(i: u32, value: ${valueType}) { let e = ${storage.offset} + i; ${body} }\n`;
  const vector = `vec4<${scalar}>`;
  if (storage.type === "vec4u")
    return define("set4", vector, `${binding}[e / 4u] = bitcast<vec4u>(value);`);

  const store = (index: string, bits: string): string =>
    storage.type === "u32"
      ? `${binding}[${index}] = ${bits};`
      : `atomicStore(&${binding}[${index}], ${bits});`;
  const mask = `${2 ** (8 * width) - 1}u`;
  const bitsOf = (value: string): string =>
    type === "float16" ? `half_bits(${value})` : `(bitcast<u32>(${value}) & ${mask})`;
  const perWord = 4 / width;
  const setOne =
    width === 4
      ? store("e", "bitcast<u32>(value)")
      : `let shift = e % ${perWord}u * ${8 * width}u;
        atomicAnd(&${binding}[e / ${perWord}u], ~(${mask} << shift));
        atomicOr(&${binding}[e / ${perWord}u], ${bitsOf("value")} << shift);`;
  const source = define("set", scalar, setOne);
  if (!forms.has("set4")) return source;
  const wordOf = (word: number): string =>
    repeat(
      perWord,
      (j) => `(${bitsOf(`value[${word * perWord + j}]`)} << ${8 * width * j}u)`,
      " | ",
    );
  const setFour = storage.isAligned
    ? repeat(width, (word) => store(`e / ${perWord}u + ${word}u`, wordOf(word)))
    : repeat(4, (j) => `${name}_set(i + ${j}u, value[${j}]);`);
  return source + define("set4", vector, setFour);
}

/** An accessor either reads or writes. */
export const storageFunctions = (accessor: Accessor, storage: Storage): string =>
  (accessor.writes ? writingFunctions : readingFunctions)(accessor, storage);
