import { testPages } from "../package/pages.mjs";
import { createProject } from "../package/project.mjs";

const project = await createProject();

testPages("Firefox", project);
testPages("WebKit", project);
