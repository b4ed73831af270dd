import assert from "node:assert/strict";
import { test } from "node:test";
import { includeViolations } from "../../scripts/lib/include_rules.mjs";

const headers = [
  "kernels/kernels.h",
  "kernels/rows.h",
  "kernels/simd/simd.h",
  "src/base/shape.h",
  "src/fourlane.h",
  "src/fourlane_train.h",
  "src/graph/graph.h",
  "src/ops/registry.h",
  "src/program.h",
];

/** @param {string} file @param {string} included */
function violationsOf(file, included) {
  const empty = Object.fromEntries(headers.map((header) => [header, ""]));
  return includeViolations({ ...empty, [file]: `#include <vector>\n#include ${included}\n` });
}

for (const [file, included] of [
  ["kernels/a.cpp", '"kernels/simd/simd.h"'],
  ["src/base/a.h", '"shape.h"'],
  ["src/ops/a.cpp", '"base/shape.h"'],
  ["src/ops/a.cpp", '"kernels/kernels.h"'],
  ["src/a.cpp", '"ops/registry.h"'],
  ["harness/a.cpp", '"fourlane_train.h"'],
  ["tests/a.cpp", '"kernels/rows.h"'],
]) {
  test(`${file} may include ${included}`, () => assert.deepEqual(violationsOf(file, included), []));
}

for (const [file, included] of [
  ["kernels/simd/a.h", '"kernels/rows.h"'],
  ["kernels/a.cpp", '"base/shape.h"'],
  ["src/base/a.cpp", '"graph/graph.h"'],
  ["src/base/a.h", '"base/shape.h"'],
  ["src/graph/a.cpp", '"kernels/kernels.h"'],
  ["src/ops/a.cpp", '"kernels/rows.h"'],
  ["src/passes/a.cpp", '"../ops/registry.h"'],
  ["src/runtime/a.cpp", "<ops/registry.h>"],
  ["src/onnx/a.cpp", '"missing.h"'],
  ["src/a.cpp", '"kernels/simd/simd.h"'],
  ["wasm/a.cpp", '"program.h"'],
  ["harness/a.cpp", '"base/shape.h"'],
]) {
  test(`${file} may not include ${included}`, () => {
    const places = violationsOf(file, included).map((violation) => violation.split(": ")[0]);
    assert.deepEqual(places, [`${file}:2`]);
  });
}

test("a new folder needs a rule", () => {
  assert.match(violationsOf("src/gpu/a.cpp", "<array>")[0], /src\/gpu\/ has no rule/);
});
