import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";

test("docs/operators.md is what the registry gives", () => {
  assert.ok(
    readFileSync(new URL("../../docs/operators.md", import.meta.url), "utf8") ===
      execFileSync(process.env.FOURLANE_OPERATOR_PAGE, { encoding: "utf8" }),
    "It is out of date. To write it anew: npm run docs",
  );
});
