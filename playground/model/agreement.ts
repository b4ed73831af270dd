// Compares Fourlane's outputs with onnxruntime-web's.
import type { ModelValue } from "fourlane";
import { typeText } from "../../web/tools/format.ts";
import { isFloat } from "../../web/tools/samples.ts";
import { isTensor, valuesOf } from "../../web/tools/values.ts";

export interface Comparison {
  outcome: "same" | "close" | "different" | "unknown";
  text: string;
}

const same: Comparison = { outcome: "same", text: "the same" };
const different = (text: string): Comparison => ({ outcome: "different", text });

/** Floats may differ by a share of the range of onnxruntime's result. Other types may not. */
export function compare(ours: ModelValue, theirs: ModelValue | undefined): Comparison {
  if (!isTensor(ours) || !isTensor(theirs))
    return { outcome: "unknown", text: "onnxruntime-web gives only tensors" };
  if (typeText(ours) !== typeText(theirs))
    return different(`onnxruntime-web gives ${typeText(theirs)}`);
  const [a, b] = [valuesOf(ours), valuesOf(theirs)];
  let [low, high, worst, unequal] = [Infinity, -Infinity, 0, 0];
  for (let i = 0; i < b.length; i++) {
    const [x, y] = [Number(a[i]), Number(b[i])];
    if (Number.isFinite(y)) [low, high] = [Math.min(low, y), Math.max(high, y)];
    if (a[i] === b[i] || Object.is(a[i], b[i])) continue;
    unequal++;
    worst = Math.max(worst, Math.abs(x - y));
  }
  if (unequal === 0) return same;
  if (!isFloat(ours)) return different(`differs in ${unequal} of ${b.length} values`);
  if (!Number.isFinite(worst)) return different("differs in NaN or infinity");
  const share = worst / (high - low || Math.abs(high) || 1);
  const tolerance = ours.type.endsWith("float16") ? 1e-2 : 1e-3;
  return {
    outcome: share <= tolerance ? "close" : "different",
    text: `differs by ${share.toExponential(1)} of its ${high > low ? "range" : "value"}`,
  };
}

export function agreementText(comparisons: readonly Comparison[]): string {
  const count = (kind: Comparison["outcome"]): number =>
    comparisons.filter(({ outcome }) => outcome === kind).length;
  if (count("different") > 0) return "The outputs do not agree.";
  if (count("unknown") === comparisons.length) return "The outputs cannot be compared.";
  const subject = count("unknown") > 0 ? "The outputs that both give" : "The outputs";
  return `${subject} agree${count("close") > 0 ? ", but for rounding" : " exactly"}.`;
}
