// Figures for people.
import { shapeText } from "../base/messages.ts";
import type { TensorInfo } from "../base/tensor.ts";

const rounded = (value: number): string =>
  value < 99.95 ? value.toPrecision(3) : value.toFixed(0);

export function durationText(milliseconds: number): string {
  if (milliseconds < 1) return `${rounded(milliseconds * 1000)} µs`;
  return milliseconds < 1000 ? `${rounded(milliseconds)} ms` : `${rounded(milliseconds / 1000)} s`;
}

export function bytesText(bytes: number): string {
  if (bytes < 1000) return `${bytes} bytes`;
  return bytes < 1e6 ? `${rounded(bytes / 1e3)} KB` : `${rounded(bytes / 1e6)} MB`;
}

export function typeText({ type, shape }: { type: string; shape: TensorInfo["shape"] }): string {
  return shape === null ? type : `${type} ${shapeText(shape)}`;
}
