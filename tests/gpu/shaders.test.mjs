// One process runs all the cases, so that they share the shaders that it has compiled.
import { readdirSync } from "node:fs";
import { reseed } from "../peer/tensors.mjs";
import "./shader_case.mjs";

const folder = new URL("cases/", import.meta.url);
for (const file of readdirSync(folder)) {
  reseed();
  await import(new URL(file, folder));
}
