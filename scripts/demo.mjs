// npm run demo [-- build | preview] [-- options of Vite, such as --host and --port]
import { buildPackage } from "./lib/dist.mjs";
import { main } from "./lib/failure.mjs";
import { packageProgram, run } from "./lib/process.mjs";

await main(async () => {
  await buildPackage();
  const config = ["--config", "playground/vite.config.mjs"];
  await run([packageProgram("vite"), ...process.argv.slice(2), ...config]);
});
