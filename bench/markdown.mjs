// What the tables have in common.

/** @param {number} ratio */
export const factor = (ratio) => `${ratio.toFixed(2)}x`;

export const megabyte = 1e6;

/** Always in megabytes, so that a column compares at a glance. @param {number} bytes */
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
