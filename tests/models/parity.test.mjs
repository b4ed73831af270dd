import { test } from "node:test";
import { modelNames, modelPaths } from "../../scripts/lib/models.mjs";
import { checkParity, floatModelOf } from "./parity.mjs";

const simd = /** @type {import("./engines.mjs").Simd | undefined} */ (process.env.FOURLANE_SIMD);
const threads = Number(process.env.FOURLANE_THREADS ?? 1);

for (const name of modelNames) {
  test(`${name} agrees with onnxruntime-web`, async (t) => {
    const paths = await modelPaths([name, floatModelOf[name] ?? name]);
    t.diagnostic(await checkParity(name, paths, simd, threads));
  });
}
