import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { root } from "../../../scripts/lib/paths.mjs";
import { capture } from "../../../scripts/lib/process.mjs";
import { checkScript, createProject } from "../project.mjs";

test("the last commit installs from a git URL, building itself", async () => {
  const commit = (await capture(["git", "rev-parse", "HEAD"])).trim();
  const project = await createProject(`git+${pathToFileURL(root)}#${commit}`);
  await checkScript(project, "import.mjs");
});
