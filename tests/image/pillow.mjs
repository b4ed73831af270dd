// What scripts/pillow_cases.py wrote.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pillowFolder } from "../../scripts/lib/models.mjs";

export const folder = await pillowFolder();

export const pillow = JSON.parse(readFileSync(join(folder, "cases.json"), "utf8"), (key, value) =>
  key === "data" ? Uint8Array.from(value) : value,
);

/** The options under which a tensor's data is the bytes that Pillow has. */
export const asBytes = { type: "uint8", layout: "nhwc" };

export function largestDifference(a, b) {
  if (a.length !== b.length) return Infinity;
  return a.reduce((largest, value, i) => Math.max(largest, Math.abs(value - b[i])), 0);
}
