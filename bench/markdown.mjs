// What the tables have in common.

/** @param {number} ratio */
export const factor = (ratio) => `${ratio.toFixed(2)}x`;

/**
 * The first column holds names, and the others figures.
 * @param {string[]} header
 * @param {string[][]} rows
 */
export function markdownTable(header, rows) {
  const alignment = header.map((_, column) => (column === 0 ? "---" : "--:"));
  return [header, alignment, ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}
