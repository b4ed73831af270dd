// What follows the sums of a product.

import { elementCount } from "../../base/shape.ts";
import type { Epilogue, IntegerScaling, Operand } from "../descriptors.ts";
import { applyStages, quantized } from "./elementwise.ts";
import { type Kernel, scalarOf } from "./kernel.ts";

/** The entry of `list` for the column `channel`. It may have one for all, or be absent. */
export function perChannel(k: Kernel, list: Operand | undefined, channel: string): string {
  if (list === undefined) return "0i";
  return k.use(list).at(elementCount(list.shape) === 1 ? "0u" : channel);
}

/** Defines `$epilogue(sum, channel, i)`, which gives element `i` of the result. */
export function defineEpilogue(
  k: Kernel,
  { epilogue, scaling, y }: { epilogue: Epilogue; scaling?: IntegerScaling; y: Operand },
): void {
  const { bias, residual, low, high, activations } = epilogue;
  const exact = scaling ? `(sum + ${perChannel(k, scaling.offsets, "channel")})` : "sum";
  let body = `return ${exact};`;
  if (y.type !== "int32") {
    body = `var x = f32(${exact});`;
    if (scaling?.scales) body += `x *= ${perChannel(k, scaling.scales, "channel")};`;
    if (bias) body += `x += ${k.use(bias).at("channel")};`;
    if (residual) body += `x += ${k.use(residual).at("i")};`;
    if (low !== Number.NEGATIVE_INFINITY || high !== Number.POSITIVE_INFINITY)
      body += `x = clamped(x, ${k.real(low)}, ${k.real(high)});`;
    const zeroPoint = y.type === "float32" ? undefined : k.signed(scaling?.yZeroPoint ?? 0);
    body += `${applyStages(k, activations, y.shape)}
      return ${zeroPoint ? quantized("x", zeroPoint, y.type) : "x"};`;
  }
  const sumType = scaling ? "i32" : "f32";
  k.define(
    `fn $epilogue(sum: ${sumType}, channel: u32, i: u32) -> ${scalarOf(y.type)} {\n${body}\n}`,
  );
}
