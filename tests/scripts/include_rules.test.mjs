import assert from "node:assert/strict";
import { test } from "node:test";
import { includeViolations } from "../../scripts/lib/include_rules.mjs";

const headers = [
  "kernels/kernels.h",
  "kernels/common/rows.h",
  "kernels/quantized/panels.h",
  "kernels/simd/simd.h",
  "src/api/program.h",
  "src/base/shape.h",
  "src/fourlane.h",
  "src/graph/graph.h",
  "src/onnx/importer.h",
  "src/ops/common/copy.h",
  "src/ops/conv/window.h",
  "src/ops/elementwise/chain.h",
  "src/ops/quantized/quantize.h",
  "src/ops/registry.h",
  "src/passes/cpu/passes.h",
  "src/plan/step.h",
  "src/runtime/executor.h",
  "src/training/optimizer.h",
];

/** @param {string} file @param {string} included */
function violationsOf(file, included) {
  const empty = Object.fromEntries(headers.map((header) => [header, ""]));
  return includeViolations({ ...empty, [file]: `#include <vector>\n#include ${included}\n` });
}

for (const [file, included] of [
  ["kernels/float/a.cpp", '"kernels/simd/simd.h"'],
  ["src/base/a.h", '"shape.h"'],
  ["src/ops/tensor/a.cpp", '"base/shape.h"'],
  ["src/ops/tensor/a.cpp", '"kernels/kernels.h"'],
  ["src/ops/tensor/a.cpp", '"ops/conv/window.h"'],
  ["src/passes/cpu/a.cpp", '"plan/step.h"'],
  ["src/api/a.cpp", '"ops/registry.h"'],
  ["src/training/a.cpp", '"api/program.h"'],
  ["harness/a.cpp", '"fourlane.h"'],
  ["tests/a.cpp", '"kernels/common/rows.h"'],
]) {
  test(`${file} may include ${included}`, () => assert.deepEqual(violationsOf(file, included), []));
}

for (const [file, included] of [
  ["kernels/simd/a.h", '"kernels/common/rows.h"'],
  ["kernels/a.cpp", '"base/shape.h"'],
  ["kernels/float/a.cpp", '"kernels/quantized/panels.h"'],
  ["src/base/a.cpp", '"graph/graph.h"'],
  ["src/base/a.h", '"base/shape.h"'],
  ["src/graph/a.cpp", '"plan/step.h"'],
  ["src/plan/a.cpp", '"kernels/kernels.h"'],
  ["src/plan/a.cpp", '"runtime/executor.h"'],
  ["src/ops/common/a.cpp", '"ops/elementwise/chain.h"'],
  ["src/ops/linalg/a.cpp", '"ops/conv/window.h"'],
  ["src/ops/conv/a.cpp", '"ops/quantized/quantize.h"'],
  ["src/ops/tensor/a.cpp", '"ops/quantized/quantize.h"'],
  ["src/ops/tensor/a.cpp", '"kernels/common/rows.h"'],
  ["src/passes/a.cpp", '"../ops/registry.h"'],
  ["src/passes/a.cpp", '"passes/cpu/passes.h"'],
  ["src/passes/a.cpp", '"onnx/importer.h"'],
  ["src/runtime/a.cpp", "<ops/registry.h>"],
  ["src/onnx/a.cpp", '"missing.h"'],
  ["src/api/a.cpp", '"kernels/simd/simd.h"'],
  ["src/api/a.cpp", '"ops/common/copy.h"'],
  ["src/api/a.cpp", '"training/optimizer.h"'],
  ["wasm/a.cpp", '"api/program.h"'],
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

test("nothing but the public header lies loose in src", () => {
  assert.match(violationsOf("src/a.cpp", "<array>")[0], /only the public header/);
});
