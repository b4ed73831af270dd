// npm run lint [-- check ...], or npm run lint -- clang-tidy path ...
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { runClangTidy } from "./lib/clang_tidy.mjs";
import { installDependencies } from "./lib/dependencies.mjs";
import { Failure, main, report } from "./lib/failure.mjs";
import { cppFiles, projectFiles } from "./lib/files.mjs";
import { folderSizeViolations } from "./lib/folder_sizes.mjs";
import { includeViolations } from "./lib/include_rules.mjs";
import { root } from "./lib/paths.mjs";
import { packageProgram, run } from "./lib/process.mjs";
import { clangTool, pythonTool } from "./lib/toolchain.mjs";

/** @param {string[]} files */
const textsOf = (files) =>
  Object.fromEntries(files.map((file) => [file, readFileSync(join(root, file), "utf8")]));

/** @type {Record<string, (paths: string[]) => Promise<void>>} */
const checks = {
  async includes() {
    // Imported late, because a fresh clone has its parser only after installDependencies.
    const { importViolations } = await import("./lib/import_rules.mjs");
    const violations = [
      ...includeViolations(textsOf(await cppFiles())),
      ...importViolations(textsOf(await projectFiles("*.ts", "*.mts", "*.js", "*.mjs"))),
      ...folderSizeViolations(await projectFiles()),
    ];
    if (violations.length > 0) throw new Failure(violations.join("\n"));
  },
  biome: () => run([packageProgram("biome"), "check", "--error-on-warnings"]),
  async tsc() {
    await run([packageProgram("tsc"), "-p", "web", "--emitDeclarationOnly", "false", "--noEmit"]);
    for (const project of ["web/cli", "playground", "."])
      await run([packageProgram("tsc"), "-p", project]);
  },
  async python() {
    const files = await projectFiles("*.py");
    await run([await pythonTool("ruff"), "format", "--check", ...files]);
    await run([await pythonTool("ruff"), "check", ...files]);
    await run([await pythonTool("mypy"), ...files]);
  },
  async "clang-format"() {
    await run([await clangTool("clang-format"), "--dry-run", "--Werror", ...(await cppFiles())]);
  },
  "clang-tidy": runClangTidy,
};

await main(async () => {
  const words = process.argv.slice(2);
  const named = words.filter((word) => Object.hasOwn(checks, word));
  const paths = words.filter((word) => !named.includes(word));
  if (paths.length > 0 && !named.includes("clang-tidy")) {
    const names = Object.keys(checks).join(", ");
    throw new Failure(`no check is called "${paths[0]}". They are: ${names}`);
  }
  await installDependencies();
  const failed = [];
  for (const name of named.length > 0 ? named : Object.keys(checks)) {
    console.log(`=== ${name}`);
    try {
      await checks[name](paths);
    } catch (error) {
      report(error);
      failed.push(name);
    }
  }
  if (failed.length > 0) throw new Failure(`these checks failed: ${failed.join(", ")}`);
});
