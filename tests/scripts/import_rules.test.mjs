import assert from "node:assert/strict";
import { test } from "node:test";
import { importViolations } from "../../scripts/lib/import_rules.mjs";

/** Where each violation is, if `line` is the second of `file`. @param {string} file @param {string} line */
function refusals(file, line) {
  const violations = importViolations({ [file]: `import "node:fs";\n${line}\n` });
  return violations.map((violation) => violation.split(": ")[0]);
}

for (const [file, name] of [
  ["web/index.ts", "./core.ts"],
  ["web/core.ts", "./graph/engine.ts"],
  ["web/cli/a.ts", "../tools/timing.mjs"],
  ["web/cli/a.ts", "cli-progress"],
  ["web/onnxruntime/a.ts", "../worker/load.ts"],
  ["web/worker/a.ts", "../webgpu/device.ts"],
  ["web/webgpu/shaders/a.ts", "../device.ts"],
  ["web/graph/a.ts", "../model/model.ts"],
  ["web/model/a.ts", "../base/errors.ts"],
  ["web/wasm/a.ts", "fourlane:glue"],
  ["web/wasm/a.ts", "../io/source.ts"],
  ["web/io/a.ts", "../base/errors.ts"],
  ["scripts/a.mjs", "./lib/bench_models.mjs"],
  ["bench/a.mjs", "../scripts/lib/process.mjs"],
]) {
  test(`${file} may import "${name}"`, () =>
    assert.deepEqual(refusals(file, `import { a } from "${name}";`), []));
}

for (const [file, name] of [
  ["web/base/a.ts", "../io/source.ts"],
  ["web/io/a.ts", "../wasm/runtime.ts"],
  ["web/io/a.ts", "fourlane:glue"],
  ["web/wasm/a.ts", "../model/model.ts"],
  ["web/model/a.ts", "../graph/graph.ts"],
  ["web/model/a.ts", "../base/../webgpu/device.ts"],
  ["web/graph/a.ts", "../webgpu/device.ts"],
  ["web/graph/a.ts", "../worker/load.ts"],
  ["web/worker/a.ts", "../tools/timing.mjs"],
  ["web/tools/a.mjs", "../cli/json.ts"],
  ["web/onnxruntime/a.ts", "../cli/json.ts"],
  ["web/cli/a.ts", "../core.ts"],
  ["web/cli/a.ts", "fourlane"],
  ["web/cli/a.ts", "fourlane/worker"],
  ["web/core.ts", "../scripts/lib/paths.mjs"],
  ["scripts/a.mjs", "../bench/hosts.mjs"],
  ["scripts/lib/a.mjs", "../../bench/hosts.mjs"],
]) {
  test(`${file} may not import "${name}"`, () =>
    assert.deepEqual(refusals(file, `import { a } from "${name}";`), [`${file}:2`]));
}

for (const [file, line] of [
  ["web/base/a.ts", 'import "../io/source.ts";'],
  ["web/base/a.ts", 'import type { A } from "../io/source.ts";'],
  ["web/base/a.ts", 'export * from "../io/source.ts";'],
  ["web/base/a.ts", 'export type { A } from "../io/source.ts";'],
  ["web/base/a.ts", 'type A = import("../io/source.ts").A;'],
  ["web/base/a.ts", 'const a = () => import("../io/source.ts");'],
  ["web/base/a.ts", "const a = (name: string) => import(name);"],
  ["scripts/a.mjs", 'await import("../bench/cases.mjs");'],
  ["scripts/a.mjs", `await import(\`../bench/\${name}.mjs\`);`],
  ["scripts/a.mjs", '/** @typedef {import("../bench/cases.mjs").Case} Case */'],
  ["scripts/a.mjs", '/** @param {import("../bench/cases.mjs").Case} a */ const f = (a) => a;'],
  ["scripts/a.mjs", '/** @import { Case } from "../bench/cases.mjs" */'],
]) {
  test(`${file} may not have ${line}`, () => assert.deepEqual(refusals(file, line), [`${file}:2`]));
}

test("a comment or a string is no import", () => {
  const line = `const a = 'import "../io/source.ts"'; // import "../io/source.ts";`;
  assert.deepEqual(refusals("web/base/a.ts", line), []);
});

test("a violation names both folders", () => {
  assert.deepEqual(importViolations({ "web/model/a.ts": 'import "../graph/graph.ts";' }), [
    'web/model/a.ts:1: "../graph/graph.ts" is in web/graph/, which web/model/ may not import',
  ]);
});

test("a new folder needs a layer", () => {
  assert.match(importViolations({ "web/audio/a.ts": "" })[0], /web\/audio\/ has no layer/);
});
