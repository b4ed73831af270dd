import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fieldFolder } from "./cases.mjs";
import { assertValues, runCaseThroughLoad } from "./run_case.mjs";

const names = readdirSync(fieldFolder).filter((name) => name !== "README.md");

test("all 74 field cases are there", () => assert.equal(names.length, 74));

for (const name of names) {
  test(name, async () => {
    const tolerance = JSON.parse(readFileSync(join(fieldFolder, name, "data.json"), "utf8"));
    assertValues(await runCaseThroughLoad(join(fieldFolder, name)), tolerance);
  });
}
