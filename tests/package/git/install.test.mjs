import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { root } from "../../../scripts/lib/paths.mjs";
import { capture } from "../../../scripts/lib/process.mjs";
import { checkScript, createProject, temporaryFolder } from "../project.mjs";

const project = await temporaryFolder();

test("the last commit installs from a git URL, building itself", async () => {
  const commit = (await capture(["git", "rev-parse", "HEAD"])).trim();
  await createProject(project, `git+${pathToFileURL(root)}#${commit}`);
  await checkScript(project, "import.mjs");
});
