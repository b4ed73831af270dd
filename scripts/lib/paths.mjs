import { homedir } from "node:os";
import { join, resolve } from "node:path";

export const root = resolve(import.meta.dirname, "..", "..");

/** Outside the checkout, so that a new clone or an install from git reuses it. */
export const cache = resolve(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "fourlane");
