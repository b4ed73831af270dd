// npm test [-- suite ...]
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { installDependencies } from "./lib/dependencies.mjs";
import { Failure, main, report, Unavailable } from "./lib/failure.mjs";
import { root } from "./lib/paths.mjs";
import { parts } from "./lib/suites.mjs";

const isCi = ["true", "1"].includes(process.env.CI ?? "");
const names = process.argv.slice(2);

/** @param {import("./lib/suites.mjs").Part} part @param {string} title */
async function outcomeOf({ suite, only, run }, title) {
  if (names.length === 0 && only && !(isCi && only === "in CI")) {
    return { passed: 0, failed: 0, note: `slow, so run apart: npm test -- ${suite}` };
  }
  console.log(`\n=== ${title}`);
  const start = performance.now();
  try {
    const { passed, failed } = await run();
    const seconds = Math.round((performance.now() - start) / 1000);
    const verdict = failed > 0 ? `FAILED ${failed} of ${passed + failed}` : `passed ${passed}`;
    return { passed, failed, note: `${verdict} in ${seconds} s` };
  } catch (error) {
    if (error instanceof Unavailable && !isCi) {
      return { passed: 0, failed: 0, note: `SKIPPED: ${error.message}` };
    }
    report(error);
    return { passed: 0, failed: 1, note: `FAILED to run: ${String(error).split("\n")[0]}` };
  }
}

await main(async () => {
  const suites = [...new Set(parts.map(({ suite }) => suite))];
  const unknown = names.find((name) => !suites.includes(name));
  if (unknown) throw new Failure(`no suite is called "${unknown}". They are: ${suites.join(", ")}`);
  await installDependencies();
  mkdirSync(join(root, "build"), { recursive: true });

  const summary = [];
  const failures = [];
  let passed = 0;
  let failed = 0;
  for (const part of parts.filter(({ suite }) => names.length === 0 || names.includes(suite))) {
    const title = part.variant ? `${part.suite} (${part.variant})` : part.suite;
    const outcome = await outcomeOf(part, title);
    passed += outcome.passed;
    failed += outcome.failed;
    summary.push(`${title.padEnd(36)}${outcome.note}`);
    if (outcome.failed > 0) failures.push(title);
  }
  console.log(`\n${summary.join("\n")}\n\n${passed} passed, ${failed} failed`);
  if (failed > 0) throw new Failure(`tests failed in: ${failures.join("; ")}`);
});
