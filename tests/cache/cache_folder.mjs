import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { temporaryFolder } from "../support/files.mjs";

/** Gives the test a cache of its own, and catches its warnings. */
export function useCacheFolder(t) {
  const home = temporaryFolder(t);
  process.env.XDG_CACHE_HOME = home;
  const folder = join(home, "fourlane", "model-cache");
  const { mock } = t.mock.method(console, "warn", () => {});
  return {
    home,
    paths: () => (existsSync(folder) ? readdirSync(folder) : []).map((name) => join(folder, name)),
    warnings: () => mock.calls.map((call) => call.arguments[0]).join("\n"),
  };
}
