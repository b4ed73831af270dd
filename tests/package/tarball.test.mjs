import assert from "node:assert/strict";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { capture, packageProgram } from "../../scripts/lib/process.mjs";
import { checkScript, createProject, scripts } from "./project.mjs";

const project = await createProject();

test("the package brings no other", async () => {
  const installed = await readdir(join(project, "node_modules"));
  assert.deepEqual(
    installed.filter((name) => !name.startsWith(".")),
    ["fourlane"],
  );
});

for (const script of scripts)
  test(`${script} runs a model in Node`, () => checkScript(project, script));

test("publint and arethetypeswrong find nothing", async () => {
  const tarball = join(project, "fourlane.tgz");
  await capture([packageProgram("publint"), "--strict", tarball]);
  // `require` takes the ES module itself, and the wasm is no script.
  await capture([
    packageProgram("attw"),
    tarball,
    "--no-definitely-typed",
    "--profile",
    "esm-only",
    "--exclude-entrypoints",
    "fourlane.wasm",
    "fourlane-lite.wasm",
  ]);
});

for (const module of ["nodenext", "preserve"]) {
  test(`a strict program compiles against the types, with --module ${module}`, async () => {
    const strict = ["--strict", "--exactOptionalPropertyTypes", "--noUncheckedIndexedAccess"];
    const options = [...strict, "--noEmit", "--target", "es2022", "--module", module];
    const files = ["consumer", "images", "released", "released_session", "values"].map(
      (name) => `types/${name}.mts`,
    );
    await capture([packageProgram("tsc"), ...options, ...files], { cwd: project });
  });
}
