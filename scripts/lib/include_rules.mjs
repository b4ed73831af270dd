// Which layer of the C++ may include which. docs/architecture.md gives the reasons.
import { posix } from "node:path";

// Each list is a layer with all that lies under it. A name that ends in "/" is a folder.
const base = ["src/base/"];
const graph = ["src/graph/", ...base];
const plan = ["src/plan/", "kernels/primitives.h", ...graph];
const elementLoops = "kernels/portable/element_loops/element_loops.h";
const commonOps = [
  "src/ops/common/",
  "kernels/kernels.h",
  "kernels/portable/",
  elementLoops,
  ...plan,
];
const elementwiseOps = ["src/ops/elementwise/", ...commonOps];
const linalgOps = ["src/ops/linalg/", ...elementwiseOps];
const convOps = ["src/ops/conv/", ...linalgOps];
const publicApi = ["src/fourlane.h"];
const stages = [
  "src/onnx/",
  "src/onnx/lower/",
  "src/autodiff/",
  "src/passes/",
  "src/passes/cpu/",
  "src/runtime/",
  "src/ops/registry.h",
];
const api = ["src/api/", ...publicApi, ...stages, "kernels/kernels.h", ...plan];

const kernelBase = ["kernels/", "kernels/simd/"];
const kernelCommon = ["kernels/common/", ...kernelBase];

const families = ["tensor", "reduce", "sequence", "quantized", "control", "training", "extra"];

/**
 * What each folder may include besides its own files.
 * @type {Record<string, string[]>}
 */
const allowed = {
  "kernels/simd": [],
  kernels: ["kernels/simd/"],
  "kernels/common": kernelBase,
  "kernels/portable": ["kernels/kernels.h", "kernels/primitives.h"],
  "kernels/portable/element_loops": ["kernels/portable/vector.h", "kernels/primitives.h"],
  "kernels/portable/image": ["kernels/portable/vector.h"],
  "kernels/portable/ml": ["kernels/portable/vector.h"],
  "kernels/float": ["kernels/portable/", elementLoops, ...kernelCommon],
  "kernels/quantized": ["kernels/portable/", ...kernelCommon],
  "kernels/training": kernelCommon,
  "src/base": [],
  "src/graph": base,
  "src/plan": plan,
  "src/ops": graph,
  "src/ops/common": commonOps,
  "src/ops/elementwise": commonOps,
  "src/ops/linalg": elementwiseOps,
  // A convolution is a matrix product over windows.
  "src/ops/conv": linalgOps,
  ...Object.fromEntries(families.map((family) => [`src/ops/${family}`, convOps])),
  "src/ops/text": elementwiseOps,
  "src/ops/image": ["kernels/portable/image/", ...convOps],
  "src/ops/ml": ["kernels/portable/ml/", "src/ops/common/murmur_hash.h", ...plan],
  "src/onnx": [
    "src/onnx/lower/formula.h",
    "src/onnx/lower/fused.h",
    "src/onnx/lower/narrow.h",
    ...plan,
  ],
  "src/onnx/lower": ["src/onnx/translate.h", "src/onnx/tensor_reader.h", ...plan],
  // It lays trees and support vectors out for their kernels.
  "src/onnx/lower/ml": ["src/onnx/lower/formula.h", "kernels/portable/ml/", ...plan],
  "src/autodiff": plan,
  "src/passes": plan,
  "src/passes/cpu": ["src/passes/", ...plan],
  "src/runtime": ["kernels/portable/move.h", ...plan],
  // A session lays out the containers that it is fed.
  "src/api": ["src/ops/control/flat_sequence.h", ...api],
  "src/training": api,
  src: base,
  wasm: [
    "src/api/device_api.h",
    "src/api/threads.h",
    "src/base/engines.h",
    "kernels/host.h",
    ...publicApi,
  ],
  "wasm/full": [
    "wasm/",
    "src/api/device_api.h",
    "src/api/full_operators.h",
    "src/ops/common/text_host.h",
    ...publicApi,
  ],
  // It only names functions, for the linker.
  "wasm/link": ["src/ops/common/", ...api],
  // It prints names from models, which must be escaped just as the engine's messages are.
  harness: ["src/base/escape.h", ...publicApi],
  examples: publicApi,
  scripts: api,
  "scripts/llama_cpp": [],
};

/** @param {string} file @param {string} name @param {string | undefined} target */
function problemWith(file, name, target) {
  if (!target) return "is no file of the project; a system header goes in <>";
  const folder = posix.dirname(file);
  // Installed beside the public headers, where src/ is not on the include path.
  if (folder === "src/base" && file.endsWith(".h") && name.startsWith("base/")) {
    return "is a sibling, which a header of src/base names without a folder";
  }
  const targetFolder = `${posix.dirname(target)}/`;
  const places = [`${folder}/`, ...allowed[folder]];
  if (places.includes(target) || places.includes(targetFolder)) return;
  return `is ${target}, which ${folder}/ may not include`;
}

/**
 * Describes each include that breaks a rule. Tests may include anything.
 * @param {Record<string, string>} sources The text of every C++ file, by its path from the root.
 */
export function includeViolations(sources) {
  const violations = [];
  for (const [file, text] of Object.entries(sources)) {
    if (file.startsWith("tests/")) continue;
    const folder = posix.dirname(file);
    if (!Object.hasOwn(allowed, folder)) {
      violations.push(`${file}: ${folder}/ has no rule in scripts/lib/include_rules.mjs`);
      continue;
    }
    if (folder === "src" && !publicApi.includes(file)) {
      violations.push(`${file}: only the public header lies in src/ itself`);
    }
    for (const [index, line] of text.split("\n").entries()) {
      const [, bracket, name] = /^\s*#\s*include\s*(["<])([^">]+)/.exec(line) ?? [];
      if (!name) continue;
      const searched = bracket === '"' ? [folder, "src", "."] : ["src", "."];
      const target = searched
        .map((place) => posix.join(place, name))
        .find((path) => Object.hasOwn(sources, path));
      if (!target && bracket === "<") continue;
      const problem = problemWith(file, name, target);
      if (problem) violations.push(`${file}:${index + 1}: "${name}" ${problem}`);
    }
  }
  return violations;
}
