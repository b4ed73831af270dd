// Quantization, with a scale for the whole tensor or for each block of it.
import { FourlaneError } from "../base/errors.ts";
import { shapeText } from "../base/messages.ts";
import type { AttributeValue } from "./attributes.ts";
import { MovementMethods } from "./movement.ts";
import type { OperatorOptions } from "./options.ts";
import type { Value } from "./value.ts";

/** Puts a scale or a zero point into the shape that an operator takes it in. */
type Arrangement = (parameter: Value) => Value;

const shapeOf = ({ shape }: Value): string => (shape ? shapeText(shape) : "an unknown shape");

/** Whether the scale is for the whole of x. A free size is taken to be 1 where no other could fit. */
function isSingle(x: Value, scale: Value, zeroPoint: Value | undefined): boolean {
  const { shape } = scale;
  const fitsAxes =
    shape?.length === x.shape?.length && shapeOf(zeroPoint ?? scale) === shapeOf(scale);
  return shape?.every((size) => size === 1 || (typeof size !== "number" && !fitsAxes)) ?? true;
}

/** How many elements share a scale along each axis. It is 0 for the whole of a free size. */
function blockSizes(x: Value, scale: Value, zeroPoint: Value | undefined): number[] {
  if (zeroPoint && shapeOf(zeroPoint) !== shapeOf(scale)) {
    const message = `the zero point must have the scale's shape, ${shapeOf(scale)}, but has`;
    throw new FourlaneError("badShape", `${message} ${shapeOf(zeroPoint)}`);
  }
  const blocks = scale.shape?.map((count, axis) => {
    const size = x.shape?.[axis];
    if (typeof size !== "number") return count === 1 ? 0 : 1;
    return typeof count === "number" && count !== size ? size / count : 1;
  });
  if (blocks?.length === x.shape?.length && blocks?.every(Number.isInteger)) return blocks;
  const message = `the scale must have one element, or sizes that divide ${shapeOf(x)}`;
  throw new FourlaneError("badShape", `${message}, but has ${shapeOf(scale)}`);
}

export class QuantizationMethods extends MovementMethods {
  /**
   * roundEven(x / scale) + zeroPoint, in the type of `zeroPoint` and limited to its range. Without
   * a zero point, that is uint8. The scale and the zero point have one element, or one for each
   * block of x. If x is `[64, 96]`, a shape of `[64, 1]` has one for each row, and `[64, 3]` one
   * for each 32 elements of a row.
   */
  quantizeLinear(x: Value, scale: Value, zeroPoint?: Value, options?: OperatorOptions): Value {
    if (zeroPoint?.type !== "int32" && zeroPoint?.type !== "uint32")
      return this.#withOperator("QuantizeLinear", x, scale, zeroPoint, options);
    // ONNX's operator gives no 32-bit integers. The last cast saturates, except below 0 for uint32.
    const spread = this.#spreading(x, scale, zeroPoint);
    const steps = this.div(this.#widened(x), this.#widened(spread(scale)), options);
    const sum = this.add(this.roundEven(steps), this.cast(spread(zeroPoint), "float64"), options);
    return this.cast(zeroPoint.type === "uint32" ? this.relu(sum) : sum, zeroPoint.type);
  }

  /**
   * (x - zeroPoint) * scale, in the type of the scale. The scale and the zero point are shaped as
   * for `quantizeLinear`.
   */
  dequantizeLinear(x: Value, scale: Value, zeroPoint?: Value, options?: OperatorOptions): Value {
    if (this.checked(x).type !== "uint32")
      return this.#withOperator("DequantizeLinear", x, scale, zeroPoint, options);
    // ONNX's operator takes no uint32.
    if (zeroPoint && this.checked(zeroPoint, "the zero point").type !== x.type)
      throw new FourlaneError("badType", `the zero point must be uint32, but is ${zeroPoint.type}`);
    const spread = this.#spreading(x, scale, zeroPoint);
    const origin = zeroPoint ? this.cast(spread(zeroPoint), "float64") : 0;
    const steps = this.sub(this.cast(x, "float64"), origin, options);
    return this.cast(this.mul(steps, this.#widened(spread(scale)), options), scale.type);
  }

  /** ONNX has scales for the whole tensor, for each slice along an axis, or in blocks along one. */
  #withOperator(
    opType: string,
    x: Value,
    scale: Value,
    zeroPoint: Value | undefined,
    options: OperatorOptions | undefined,
  ): Value {
    const apply = (arrange: Arrangement, attributes?: Record<string, AttributeValue>): Value =>
      this.node(opType, [x, arrange(scale), zeroPoint && arrange(zeroPoint)], options, attributes);
    const spread = this.#spreading(x, scale, zeroPoint);
    if (isSingle(x, scale, zeroPoint)) return apply(spread);

    const blocks = blockSizes(x, scale, zeroPoint);
    const varying = this.axesOf(x).filter((axis) => scale.shape?.[axis] !== 1);
    if (varying.length === 1 && blocks[varying[0] as number] === 1)
      return apply((parameter) => this.reshape(parameter, [-1]), { axis: varying[0] });
    const [axis = 0, ...others] = this.axesOf(x).filter((each) => blocks[each] !== 1);
    if (others.length === 0 && blocks[axis] !== 0)
      return apply((parameter) => parameter, { axis, block_size: blocks[axis] });
    const shape = this.op("Shape", [x]);
    const expanded: Arrangement = (parameter) => this.op("Expand", [spread(parameter), shape]);
    // ONNX can neither gather nor expand a narrow type.
    const oneForEach: Arrangement = (parameter) =>
      /^(u?int[24]|float[48])/.test(parameter.type)
        ? this.cast(expanded(this.cast(parameter, "float32")), parameter.type)
        : expanded(parameter);
    return apply(oneForEach, { axis, block_size: 1 });
  }

  /** float64 holds every integer of 32 bits. */
  #widened(floats: Value): Value {
    if (floats.type.includes("float")) return this.cast(floats, "float64");
    throw new FourlaneError(
      "badType",
      `a scale and what it quantizes must be floats, but one is ${floats.type}`,
    );
  }

  /** Repeats each element of a parameter over its block, so that the result broadcasts to x. */
  #spreading(x: Value, scale: Value, zeroPoint: Value | undefined): Arrangement {
    if (zeroPoint !== undefined && zeroPoint !== null) this.checked(zeroPoint, "the zero point");
    if (isSingle(this.checked(x), this.checked(scale, "the scale"), zeroPoint))
      return (parameter) => this.reshape(parameter, []);
    const blocks = blockSizes(x, scale, zeroPoint);
    return (parameter) =>
      blocks.reduce((repeated, block, axis) => {
        if (block === 1 || scale.shape?.[axis] === 1) return repeated;
        const length = x.shape?.[axis] as number;
        const sources = Array.from({ length }, (_, i) => Math.floor(i / block));
        return this.gather(repeated, this.list(sources), { axis });
      }, parameter);
  }
}
