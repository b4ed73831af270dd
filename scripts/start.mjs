// npm start [-- "query"]
import { buildPackage } from "./lib/dist.mjs";
import { main } from "./lib/failure.mjs";
import { miniLmFolder } from "./lib/models.mjs";
import { run } from "./lib/process.mjs";

await main(async () => {
  await buildPackage();
  const example = "examples/semantic_search.mjs";
  await run([process.execPath, example, await miniLmFolder(), ...process.argv.slice(2)]);
});
