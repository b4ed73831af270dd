// Types and values as text for people.

import { quoted, shapeText } from "../base/messages.ts";
import type { TensorInfo } from "../base/tensor.ts";
import type { ModelValue } from "../base/values.ts";
import { type AnyTensor, isTensor, valuesOf } from "./values.ts";

type Declared = Pick<TensorInfo, "shape" | "container" | "keyType"> & { type: string };

/** Such as "float32 [batch, 3]", or "sequence of maps from int64 to float32". */
export function typeText({ type, shape, container, keyType }: Declared): string {
  const tensor = shape === null ? type : `${type} ${shapeText(shape)}`;
  switch (container) {
    case "optional":
      return `optional ${tensor}`;
    case "sequence":
      return `sequence of ${tensor}`;
    case "optionalSequence":
      return `optional sequence of ${tensor}`;
    case "map":
      return `map from ${keyType} to ${type}`;
    case "mapSequence":
      return `sequence of maps from ${keyType} to ${type}`;
    default:
      return tensor;
  }
}

/** As `typeText`, with the shape that a tensor really has. */
export function valueTypeText(value: ModelValue, port: Declared): string {
  return typeText(isTensor(value) ? value : port);
}

/** The first `most` elements at each level of a value. `floatText` writes a float. */
export function preview(
  value: ModelValue,
  most: number,
  floatText: (float: number) => string,
  type: string,
): string {
  const elementText = (element: number | bigint | string): string => {
    if (typeof element === "string") return quoted(element);
    return typeof element === "number" && type.includes("float")
      ? floatText(element)
      : `${element}`;
  };
  const listed = (texts: string[], length: number, separator: string): string =>
    [...texts, ...(length > texts.length ? ["..."] : [])].join(separator);
  if (value === null) return "none";
  if (Array.isArray(value)) {
    const first = value.slice(0, 2).map((each) => preview(each, most, floatText, type));
    return `[${listed(first, value.length, ", ")}]`;
  }
  if (!isTensor(value)) {
    const first = [...value].slice(0, most).map((entry) => entry.map(elementText).join(": "));
    return `{${listed(first, value.size, ", ")}}`;
  }
  const first = valuesOf({ ...value, data: value.data.slice(0, most) } as AnyTensor);
  return listed([...first].map(elementText), value.data.length, " ");
}
