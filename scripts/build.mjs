// npm run build
import { buildPackage } from "./lib/dist.mjs";
import { main } from "./lib/failure.mjs";

await main(buildPackage);
