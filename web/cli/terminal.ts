import { escaped } from "../base/messages.ts";
import type { Progress } from "../io/source.ts";
import { bytesText } from "../tools/units.mjs";

/** Lines up columns. Those that `alignment` marks with ">" go to the right. Cells stay text. */
export function table(rows: readonly (readonly string[])[], alignment = ""): string {
  const cells = rows.map((row) => row.map(escaped));
  const widths: number[] = [];
  for (const row of cells)
    for (const [i, cell] of row.entries()) widths[i] = Math.max(widths[i] ?? 0, cell.length);
  const padded = (cell: string, i: number): string =>
    cell[alignment[i] === ">" ? "padStart" : "padEnd"](widths[i] ?? 0);
  return cells.map((row) => `  ${row.map(padded).join("  ")}`.trimEnd()).join("\n");
}

/** For a cell of a table. `--json` has the whole text. */
export function shortened(text: string): string {
  const longest = 80;
  return text.length > longest ? `${text.slice(0, longest)}...` : text;
}

/** Shows a bar while `read` downloads, if the errors go to a terminal. */
export async function withProgressBar<Result>(
  read: (options: { onProgress(progress: Progress): void }) => Promise<Result>,
): Promise<Result> {
  let shown = "";
  const onProgress = ({ loaded, total }: Progress): void => {
    if (!process.stderr.isTTY) return;
    const line = total
      ? `[${"#".repeat(Math.floor((30 * loaded) / total)).padEnd(30)}] ${bytesText(loaded)} of ${bytesText(total)}`
      : bytesText(loaded);
    if (line !== shown) process.stderr.write(`\r\x1b[K${line}`);
    shown = line;
  };
  try {
    return await read({ onProgress });
  } finally {
    if (shown) process.stderr.write("\r\x1b[K");
  }
}
