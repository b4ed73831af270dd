import { test } from "node:test";
import { modelNames, modelPath } from "../../scripts/lib/models.mjs";
import { checkParity } from "./parity.mjs";

const simd = /** @type {import("./engines.mjs").Simd | undefined} */ (process.env.FOURLANE_SIMD);
const threads = Number(process.env.FOURLANE_THREADS ?? 1);

for (const name of modelNames) {
  test(`${name} agrees with onnxruntime-web`, async (t) => {
    t.diagnostic(await checkParity(name, await modelPath(name), simd, threads));
  });
}
