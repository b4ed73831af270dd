import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { fieldCases, fieldFolder, fieldTolerance } from "./cases.mjs";
import { assertValues, runCaseThroughLoad } from "./run_case.mjs";

test("all 95 field cases are there", () => assert.equal(fieldCases.length, 95));

for (const name of fieldCases) {
  test(name, async () => {
    assertValues(await runCaseThroughLoad(join(fieldFolder, name)), fieldTolerance(name));
  });
}
