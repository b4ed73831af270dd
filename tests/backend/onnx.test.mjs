import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { error } from "../support/engine.mjs";
import { backendFolder, backendTolerance, isCoreCase, notPassing } from "./cases.mjs";
import { assertValues, runCaseThroughLoad } from "./run_case.mjs";

const names = readdirSync(backendFolder);

test("all cases are there, and each listed one is among them", () => {
  assert.equal(names.length, 1765);
  assert.equal(names.filter(isCoreCase).length, 69);
  assert.deepEqual(
    [...notPassing.keys()].filter((name) => !names.includes(name)),
    [],
  );
});

for (const name of names) {
  const outcome = notPassing.get(name);
  const tolerance = backendTolerance(name);
  test(outcome ? `${name} is listed as ${outcome}` : name, async () => {
    const running = runCaseThroughLoad(join(backendFolder, name), {
      isRandom: outcome === "random",
    });
    if (outcome === "unsupported") return assert.rejects(running, error("unsupported"));
    const pairs = await running;
    if (outcome === "differs")
      assert.throws(() => assertValues(pairs, tolerance), /^AssertionError/);
    else if (outcome !== "random") assertValues(pairs, tolerance);
  });
}
