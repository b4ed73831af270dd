import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/**
 * A folder with these files, which goes when the test ends.
 * @param {import("node:test").TestContext} t
 */
export function temporaryFolder(t, files = {}) {
  const folder = mkdtempSync(join(tmpdir(), "fourlane-"));
  t.after(() => rmSync(folder, { recursive: true }));
  for (const [name, contents] of Object.entries(files)) writeFileSync(join(folder, name), contents);
  return folder;
}
