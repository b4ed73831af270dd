// npm run docs
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { buildFolder, compile, configure } from "./lib/cmake.mjs";
import { buildPackage } from "./lib/dist.mjs";
import { main } from "./lib/failure.mjs";
import { root } from "./lib/paths.mjs";
import { capture } from "./lib/process.mjs";

await main(async () => {
  await configure("native", { tests: true });
  await compile("native", "operator_page");
  const page = await capture([join(buildFolder("native"), "operator_page")]);
  await writeFile(join(root, "docs", "operators.md"), page);
  await buildPackage();
  // It needs a package that the build has only now installed.
  const { apiPage } = await import("./lib/api_page.mjs");
  await writeFile(join(root, "docs", "api.md"), apiPage());
});
