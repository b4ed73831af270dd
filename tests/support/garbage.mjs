import { setTimeout } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

setFlagsFromString("--expose-gc");
export const collect = runInNewContext("gc");

/** Collects what nothing refers to, and lets its finalizers run. */
export async function collectGarbage() {
  for (let round = 0; round < 4; round++) {
    await setTimeout(1);
    collect();
  }
  await setTimeout(1);
}
