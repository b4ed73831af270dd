// One process runs all the cases, since onnxruntime takes longer to start than a file of them.
import { readdirSync } from "node:fs";
import { reseed } from "./tensors.mjs";

for (const file of readdirSync(new URL("cases", import.meta.url))) {
  reseed();
  await import(`./cases/${file}`);
}
