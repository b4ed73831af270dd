import { arrayClasses, copyInto, type DataArray, isTypedArray } from "../base/arrays.ts";
import { FourlaneError } from "../base/errors.ts";
import { described, shapeText, tagOf } from "../base/messages.ts";
import { checkedShape, sameShape } from "../base/shape.ts";
import type { Tensor } from "../base/tensor.ts";
import type { Runtime } from "../wasm/runtime.ts";

/** Gives a function that copies a result into `out`, if it fits, and returns where it went. */
export function writerTo(out: unknown, runtime: Runtime): (result: Tensor) => DataArray {
  const given: Record<string, unknown> = isTypedArray(out) ? { data: out } : Object(out);
  const { data } = given;
  if (!isTypedArray(data)) {
    throw new FourlaneError(
      "badType",
      `out must hold a typed array, but is ${described(data ?? out)}`,
    );
  }
  // Read now: a view of a binding is detached if the call grows the memory.
  const { byteOffset, length } = data;
  const isBound = runtime.holds(data);

  return ({ type, shape, data: result }) => {
    const { name } = arrayClasses[type];
    const isHalves = type === "float16" && tagOf(data) === "Float16Array";
    if ((given.type ?? type) !== type || !(isHalves || tagOf(data) === name)) {
      const message = `out must be ${type} in a ${name}, but is ${described(given.type ?? data)}`;
      throw new FourlaneError("badType", message);
    }
    const givenShape = checkedShape(given.shape ?? given.dims ?? shape, "out");
    if (length !== result.length || !sameShape(givenShape, shape)) {
      const found = length !== result.length ? `${length} elements` : shapeText(givenShape);
      throw new FourlaneError(
        "badShape",
        `out must have shape ${shapeText(shape)}, but has ${found}`,
      );
    }
    if (length === 0) return data;
    let target = data;
    if (isBound && data.length === 0) target = runtime.view(type, byteOffset, length);
    else if (isHalves) target = new Uint16Array(data.buffer, byteOffset, length);
    copyInto(target, result);
    return target;
  };
}
