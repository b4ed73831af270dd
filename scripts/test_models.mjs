// npm run test:models [-- model ...]
import { installDependencies } from "./lib/dependencies.mjs";
import { buildPackage } from "./lib/dist.mjs";
import { Failure, main } from "./lib/failure.mjs";
import { hubFolders } from "./lib/hub_models.mjs";
import { onnxRuntimeNodeFolder, transformersFolder } from "./lib/peers.mjs";
import { runNodeTests } from "./lib/runners.mjs";
import { chromium, systemProgram } from "./lib/system.mjs";

await main(async () => {
  const known = Object.keys(hubFolders);
  const asked = process.argv.slice(2);
  const unknown = asked.find((name) => !known.includes(name));
  if (unknown) throw new Failure(`no model is called "${unknown}". They are: ${known.join(", ")}`);
  const names = asked.length > 0 ? asked : known;

  // Fetched ahead of the tests, whose runner would hide the progress. Whisper listens to Piper.
  await installDependencies();
  const needed = names.includes("piper") ? [...names, "whisper"] : names;
  if (needed.includes("photos")) await chromium().then(hubFolders.vit);
  if (needed.includes("kokoro")) await onnxRuntimeNodeFolder();
  if (needed.includes("training_heap")) await chromium();
  if (needed.includes("chat")) await chromium().then(transformersFolder);
  if (needed.includes("whisper") || needed.includes("kokoro"))
    await systemProgram("espeak-ng", "espeak-ng");
  for (const [name, folder] of Object.entries(hubFolders)) {
    if (needed.includes(name)) await folder();
  }
  await buildPackage();

  let passed = 0;
  let failed = 0;
  // One at a time, since each holds hundreds of megabytes in two engines.
  for (const name of names) {
    const counts = await runNodeTests(process.execPath, [`tests/hub/${name}.test.mjs`]);
    passed += counts.passed;
    failed += counts.failed;
  }
  console.log(`\n${passed} passed, ${failed} failed`);
  if (failed > 0) process.exitCode = 1;
});
