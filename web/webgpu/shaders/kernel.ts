// A kernel is the WGSL for one descriptor, without its bindings. link.ts joins one or more kernels
// into a shader. Two marks are left for it: "$" starts each of a kernel's own names, and "#3#"
// stands for its parameter 3. Sizes are parameters, so that new shapes seldom need a new shader.

import { arrayClasses, type DataArray } from "../../base/arrays.ts";
import { elementCount } from "../../base/shape.ts";
import type { DataType } from "../../base/tensor.ts";
import type { Operand } from "../descriptors.ts";

/** The invocations of a workgroup, in every shader. */
export const lanes = 64;

/** About as many invocations as keep a GPU busy. With fewer results, sums are split among lanes. */
export const busyInvocations = 8192;

/** What shaders may use. */
export interface Abilities {
  /** The least size of a subgroup, or 1 without them. */
  readonly subgroupSize: number;
  readonly hasPackedDot: boolean;
  /** Whether products may be computed in float16. */
  readonly multipliesInHalf: boolean;
}

/** Thrown for a descriptor that is left to the CPU. The message completes "The GPU ...". */
export class Declined extends Error {}

/** Another order for the elements of a constant, in which they are uploaded. */
export interface Layout {
  /** Equal keys give equal results. */
  readonly key: string;
  readonly type: DataType;
  readonly length: number;
  /** `from` starts at the operand's first element. */
  arrange(from: DataArray): DataArray;
}

export const widthOf = (type: DataType): number => arrayClasses[type].BYTES_PER_ELEMENT;

/** What a shader holds an element of this type as. An int64 is an index, so its low half serves. */
export const scalarOf = (type: DataType): "f32" | "i32" => (type.includes("float") ? "f32" : "i32");

/** An operand as a kernel uses it. Each method returns WGSL, and its `index` counts elements. */
export class Accessor {
  readonly operand: Operand;
  readonly layout: Layout | undefined;
  readonly type: DataType;
  /** The elements that it spans, from the lowest, which negative strides put before the first. */
  readonly lowest: number = 0;
  readonly span: number = 1;
  /** The methods that have been called, so that only their functions are written. */
  readonly forms = new Set<"at" | "at4" | "word" | "set" | "set4">();
  name = "";
  readonly #constant: string | undefined;

  constructor(kernel: Kernel, operand: Operand, layout: Layout | undefined) {
    this.operand = operand;
    this.layout = layout;
    this.type = layout?.type ?? operand.type;
    for (const [axis, size] of operand.shape.entries()) {
      const reach = (size - 1) * (operand.strides[axis] as number);
      this.lowest += Math.min(reach, 0);
      this.span += Math.abs(reach);
    }
    if (operand.value !== undefined && !layout) this.#constant = kernel.real(operand.value);
  }

  get writes(): boolean {
    return this.forms.has("set") || this.forms.has("set4");
  }

  at(index: string): string {
    return this.#constant ?? this.#call("at", index);
  }
  /** Four elements as a vector. Here and below, the index must be a multiple of 4. */
  at4(index: string): string {
    return this.#call("at4", index);
  }
  /** Four bytes as a u32. */
  word(index: string): string {
    return this.#call("word", index);
  }
  set(index: string, value: string): string {
    return `${this.#call("set", `${index}, ${value}`)};`;
  }
  set4(index: string, values: string): string {
    return `${this.#call("set4", `${index}, ${values}`)};`;
  }

  #call(form: "at" | "at4" | "word" | "set" | "set4", list: string): string {
    this.forms.add(form);
    return `${this.name}_${form}(${list})`;
  }
}

export class Kernel {
  readonly abilities: Abilities;
  readonly parameters: number[] = [];
  /** Its functions. `$main(invocation, lane)` is called for at least `invocations` of them. */
  source = "";
  invocations = 0;
  /** About how many elements it reads. */
  reads = 0;
  /** The result of a kernel that has `$value(i)`, by which another can compute what it would read. */
  mapped: Accessor | undefined;
  readonly #accessors: Accessor[] = [];

  constructor(abilities: Abilities) {
    this.abilities = abilities;
  }

  /** Those that need memory. */
  get accessors(): Accessor[] {
    return this.#accessors.filter(({ forms }) => forms.size > 0);
  }

  /** A u32. A negative number wraps, and so still serves as a stride. */
  size(value: number): string {
    return `#${this.parameters.push(value >>> 0) - 1}#`;
  }
  signed(value: number): string {
    return `i32(${this.size(value)})`;
  }
  real(value: number): string {
    const [bits = 0] = new Uint32Array(Float32Array.of(value).buffer);
    return `bitcast<f32>(${this.size(bits)})`;
  }
  /** Declares each of these as a u32 of its name. */
  sizes(values: Readonly<Record<string, number>>): string {
    return Object.entries(values)
      .map(([name, value]) => `let ${name} = ${this.size(value)};`)
      .join(" ");
  }

  /** An operand has one accessor, since each counts against the limit on bindings. */
  use(operand: Operand, layout?: Layout): Accessor {
    const known = this.#accessors.find(
      (each) => each.operand === operand && each.layout === layout,
    );
    if (known) return known;
    if (elementCount(operand.shape) === 0) throw new Declined("takes no empty operand");
    if (!operand.type || operand.type === "float64") throw new Declined("lacks one of its types");
    const accessor = new Accessor(this, operand, layout);
    accessor.name = `$t${this.#accessors.push(accessor)}`;
    return accessor;
  }

  define(source: string): void {
    this.source += `${source}\n`;
  }

  /** Whole workgroups run `body`, so it must itself pass over the invocations past the last. */
  main(invocations: number, reads: number, body: string): void {
    this.invocations = invocations;
    this.reads = reads;
    this.define(`fn $main(invocation: u32, lane: u32) {\n${body}\n}`);
  }

  /** Runs `body` for each `i` below `count`. */
  each(count: number, reads: number, body: string): void {
    this.main(
      count,
      reads,
      `let i = invocation; if (i >= ${this.size(count)}) { return; }\n${body}`,
    );
  }

  /** Fills the dense `result` with what `body` returns for each index `i`. */
  map(result: Operand, body: string): void {
    const y = this.use(result);
    const count = elementCount(result.shape);
    this.define(`fn $value(i: u32) -> ${scalarOf(y.type)} {\n${body}\n}`);
    if (y.type === "float32") this.mapped = y;
    if (widthOf(y.type) === 4) {
      this.each(count, count, y.set("i", "$value(i)"));
      return;
    }
    // Narrow elements are stored by whole words.
    this.each(
      Math.ceil(count / 4),
      count,
      `${this.sizes({ count })} let first = i * 4u;
      if (first + 4u <= count) { ${y.set4(
        "first",
        vectorOf((j) => `$value(first + ${j}u)`),
      )} }
      else { for (var j = first; j < count; j++) { ${y.set("j", "$value(j)")} } }`,
    );
  }
}

/** The WGSL for each number below `count`. */
export const repeat = (count: number, write: (i: number) => string, separator = "\n"): string =>
  Array.from({ length: count }, (_, i) => write(i)).join(separator);

export const vectorOf = (write: (i: number) => string): string => `vec4(${repeat(4, write, ", ")})`;
