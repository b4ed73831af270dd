// Which layer of the C++ may include which. docs/architecture.md gives the reasons.
import { posix } from "node:path";

const base = /^src\/base\//;
const graph = /^src\/(graph|base)\//;
const kernelTable = /^kernels\/kernels\.h$/;
const publicApi = /^src\/fourlane(_\w+)?\.h$/;

/**
 * What each folder may include besides its own files.
 * @type {Record<string, RegExp[]>}
 */
const allowed = {
  "kernels/simd": [],
  kernels: [/^kernels\/simd\//],
  "src/base": [],
  "src/graph": [base],
  "src/ops": [graph, kernelTable],
  "src/onnx": [graph, /^src\/onnx\/lower\/formula\.h$/],
  "src/onnx/lower": [graph, /^src\/onnx\/translate\.h$/],
  "src/autodiff": [graph],
  "src/passes": [graph],
  "src/runtime": [graph],
  src: [/^src\//, kernelTable],
  wasm: [publicApi],
  harness: [publicApi],
  examples: [publicApi],
  scripts: [/^src\//],
};

/** @param {string} file @param {string} name @param {string | undefined} target */
function problemWith(file, name, target) {
  if (!target) return "is no file of the project; a system header goes in <>";
  const folder = posix.dirname(file);
  // Installed beside the public headers, where src/ is not on the include path.
  if (folder === "src/base" && file.endsWith(".h") && name.includes("/") && base.test(target)) {
    return "is a sibling, which a header of src/base names without a folder";
  }
  if (posix.dirname(target) === folder || allowed[folder].some((rule) => rule.test(target))) return;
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
