// Runs each kind of test program, and counts its results.
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { buildFolder, compile, configure } from "./cmake.mjs";
import { Failure } from "./failure.mjs";
import { root } from "./paths.mjs";
import { attempt } from "./process.mjs";
import { buildTools } from "./toolchain.mjs";

/** @typedef {{ passed: number, failed: number }} Counts */

/**
 * A crash, or a run of no tests, is a failure too.
 * @param {boolean} ok
 * @param {Counts} counts
 */
function counted(ok, { passed, failed }) {
  return { passed, failed: ok && passed > 0 ? failed : Math.max(failed, 1) };
}

/**
 * The number in the last match, or 0.
 * @param {string} text
 * @param {RegExp} pattern
 */
function numberIn(text, pattern) {
  return Number([...text.matchAll(pattern)].at(-1)?.[1] ?? 0);
}

/** @param {string} output */
function doctestCounts(output) {
  return {
    passed: numberIn(output, /test cases:.*?(\d+) passed/g),
    failed: numberIn(output, /test cases:.*?(\d+) failed/g),
  };
}

const reportFile = join(root, "build", `test-report-${process.pid}`);

/**
 * Runs a command that writes `reportFile`.
 * @param {string[]} command
 * @param {NodeJS.ProcessEnv} [env]
 */
async function withReport(command, env) {
  const { ok } = await attempt(command, { env, show: true });
  const report = existsSync(reportFile) ? readFileSync(reportFile, "utf8") : "";
  rmSync(reportFile, { force: true });
  return { ok, report };
}

/**
 * Builds a preset and runs its tests.
 * @param {import("./cmake.mjs").Preset} preset
 */
export async function runCtest(preset) {
  await configure(preset, { tests: true });
  await compile(preset);
  const { ctest } = await buildTools();
  const options = ["--parallel", `${availableParallelism()}`, "--output-junit", reportFile];
  const { ok, report } = await withReport([ctest, "--preset", preset, ...options]);
  const total = { passed: 0, failed: 0 };
  // A doctest program counts as its cases, and any other test as one.
  for (const entry of report.split("<testcase ").slice(1)) {
    const { passed, failed } = doctestCounts(entry);
    const succeeded = /^[^>]*status="run"/.test(entry);
    total.passed += succeeded ? Math.max(passed, 1) : passed;
    total.failed += succeeded ? failed : Math.max(failed, 1);
  }
  return counted(ok, total);
}

/**
 * Builds the doctest program for one wasm target and runs it.
 * @param {string} node
 * @param {string} simd
 */
export async function runWasmDoctest(node, simd) {
  await configure("wasm", { tests: true });
  await compile("wasm", `tests_${simd}`);
  const program = join(buildFolder("wasm"), "tests", `tests_${simd}.js`);
  return runDoctest([node, program]);
}

/** @param {string[]} command A doctest program and its arguments. @param {NodeJS.ProcessEnv} [env] */
export async function runDoctest(command, env) {
  const { ok, output } = await attempt([...command, "--no-colors"], { env });
  // An uncaught error makes Node print the glue's whole minified line.
  console.log(output.replace(/^(.{400}).+$/gm, "$1..."));
  return counted(ok, doctestCounts(output));
}

/**
 * The test files directly in a folder of tests/.
 * @param {string} name
 */
export function testFiles(name) {
  const folder = join("tests", name);
  const files = existsSync(join(root, folder)) ? readdirSync(join(root, folder)) : [];
  return files.filter((file) => file.endsWith(".test.mjs")).map((file) => join(folder, file));
}

/** @param {string} node @param {string[]} files @param {NodeJS.ProcessEnv} [env] */
export async function runNodeTests(node, files, env) {
  // Given no files, Node would search the whole tree.
  if (files.length === 0) throw new Failure("the suite has no *.test.mjs files");
  const reporters = [
    ...["--test-reporter=spec", "--test-reporter-destination=stdout"],
    ...["--test-reporter=tap", `--test-reporter-destination=${reportFile}`],
  ];
  const { ok, report } = await withReport([node, "--test", ...reporters, ...files], env);
  return counted(ok, {
    passed: numberIn(report, /^# pass (\d+)/gm),
    failed: numberIn(report, /^# fail (\d+)/gm) + numberIn(report, /^# cancelled (\d+)/gm),
  });
}
