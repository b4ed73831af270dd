// What the tables have in common.

/** @param {number} ratio */
export const factor = (ratio) => `${ratio.toFixed(2)}x`;

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const [value, unit] = milliseconds < 1 ? [milliseconds * 1000, "µs"] : [milliseconds, "ms"];
  return `${value < 99.95 ? value.toPrecision(3) : Math.round(value)} ${unit}`;
}

export const megabyte = 1e6;

/** @param {number} bytes */
export const size = (bytes) => (bytes === 0 ? "0" : `${(bytes / megabyte).toFixed(1)} MB`);

/** In bold if it is over. @param {number} value @param {number} bound */
export function share(value, bound) {
  const percent = `${Math.ceil((100 * value) / bound)}%`;
  return value > bound ? `**${percent}**` : percent;
}

/**
 * The first column holds names, and the others figures.
 * @param {string[]} header
 * @param {string[][]} rows
 */
export function markdownTable(header, rows) {
  const alignment = header.map((_, column) => (column === 0 ? "---" : "--:"));
  return [header, alignment, ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}
