// Runs `npm run lint -- includes` on small checkouts, to show that it applies each kind of rule.
import assert from "node:assert/strict";
import { cp, mkdir, rm, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { newFolder } from "../../scripts/lib/packed.mjs";
import { root } from "../../scripts/lib/paths.mjs";
import { attempt, capture } from "../../scripts/lib/process.mjs";

const lawful = {
  ".gitignore": "/node_modules\n/scripts/lib\n",
  "src/base/error.h": "",
  "src/graph/graph.h": '#include "base/error.h"',
  "web/base/errors.ts": "",
  "web/io/source.ts": 'import "../base/errors.ts";',
  "bench/cases.mjs": 'import "../scripts/lib/paths.mjs";',
};

/** @param {Record<string, string>} changes The text of each file that differs from `lawful`. */
async function lint(changes) {
  const cwd = await newFolder();
  try {
    for (const path of ["scripts/lint.mjs", "scripts/lib"])
      await cp(join(root, path), join(cwd, path), { recursive: true });
    await symlink(join(root, "node_modules"), join(cwd, "node_modules"));
    for (const [path, text] of Object.entries({ ...lawful, ...changes })) {
      await mkdir(dirname(join(cwd, path)), { recursive: true });
      await writeFile(join(cwd, path), text);
    }
    await capture(["git", "init"], { cwd });
    return await attempt([process.execPath, "scripts/lint.mjs", "includes"], { cwd });
  } finally {
    await rm(cwd, { recursive: true });
  }
}

test("a checkout that keeps the rules passes", async () => {
  const { ok, output } = await lint({});
  assert.ok(ok, output);
});

test("each broken rule is reported, and the check fails", async () => {
  const crowd = Array.from({ length: 31 }, (_, i) => [`kernels/float/${i}.h`, ""]);
  const { ok, output } = await lint({
    "src/base/error.h": '#include "graph/graph.h"',
    "web/base/errors.ts": 'import "../io/source.ts";',
    "scripts/start.mjs": 'import "../bench/cases.mjs";',
    ...Object.fromEntries(crowd),
  });
  assert.equal(ok, false);
  assert.match(output, /src\/base\/error\.h:1: .* may not include/);
  assert.match(output, /web\/base\/errors\.ts:1: .* may not import/);
  assert.match(output, /scripts\/start\.mjs:1: .* may not import/);
  assert.match(output, /kernels\/float\/ holds 31 files/);
});
