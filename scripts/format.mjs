// npm run format
import { installDependencies } from "./lib/dependencies.mjs";
import { main } from "./lib/failure.mjs";
import { cppFiles, projectFiles } from "./lib/files.mjs";
import { packageProgram, run } from "./lib/process.mjs";
import { clangTool, pythonTool } from "./lib/toolchain.mjs";

await main(async () => {
  await installDependencies();
  await run([await clangTool("clang-format"), "-i", ...(await cppFiles())]);
  await run([packageProgram("biome"), "check", "--write", "--linter-enabled=false"]);
  await run([await pythonTool("ruff"), "format", ...(await projectFiles("*.py"))]);
});
