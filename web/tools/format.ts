import { shapeText } from "../base/messages.ts";
import type { TensorInfo } from "../base/tensor.ts";

/** Such as "float32 [batch, 3]". */
export function typeText({ type, shape }: { type: string; shape: TensorInfo["shape"] }): string {
  return shape === null ? type : `${type} ${shapeText(shape)}`;
}
