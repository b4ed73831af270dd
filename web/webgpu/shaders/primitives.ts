// Which primitives the GPU has, and the kernels for a descriptor.

import type { DataType } from "../../base/tensor.ts";
import {
  type Descriptor,
  Fields,
  type Primitive,
  primitiveOfNumber,
  readers,
} from "../descriptors.ts";
import { attention } from "./attention.ts";
import { elementwise, pointwise } from "./elementwise.ts";
import { type Abilities, Kernel, widthOf } from "./kernel.ts";
import { dynamicQuantization, loss, normalization, reduce, softmax } from "./lines.ts";
import { blockMatmul, matmul } from "./matrices.ts";
import { copy, gather, resize, rotary } from "./movement.ts";
import { convolution, pooling } from "./windows.ts";

/** `next` starts a further kernel, which runs after the first. */
type Template<Name extends Primitive> = (
  k: Kernel,
  d: Descriptor<Name>,
  next: () => Kernel,
) => void;

const templates: { [Name in Primitive]: Template<Name> } = {
  copy,
  elementwise,
  reduce,
  matmul,
  convolution,
  pooling,
  softmax,
  normalization,
  attention,
  gather,
  resize,
  blockMatmul,
  pointwise,
  dynamicQuantization,
  integerMatmul: matmul,
  integerConvolution: convolution,
  quantizedSoftmax: softmax,
  rotary,
  loss,
};

export function supports(primitive: Primitive, type: DataType | undefined): boolean {
  if (type === undefined || type === "uint32" || widthOf(type) > 4) return false;
  if (["copy", "gather", "pointwise"].includes(primitive)) return true;
  return (
    type === "float32" || (/integer|quantiz|pooling/i.test(primitive) && /^u?int(8|32)/.test(type))
  );
}

/** `words` are a primitive's number, and then its descriptor. Throws `Declined`. */
export function kernelsFor(words: Uint32Array, abilities: Abilities): Kernel[] {
  const fields = new Fields(words);
  const primitive = primitiveOfNumber(fields.size());
  const kernels: Kernel[] = [];
  const next = (): Kernel => kernels[kernels.push(new Kernel(abilities)) - 1] as Kernel;
  (templates[primitive] as Template<Primitive>)(next(), readers[primitive](fields), next);
  return kernels;
}
