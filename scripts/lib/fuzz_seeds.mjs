// What the fuzzers start from.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { bytes } from "../../tests/support/onnx_writer.mjs";
import { buildFolder, compile, configure } from "./cmake.mjs";
import { onnxCasesFolder } from "./models.mjs";
import { root } from "./paths.mjs";
import { capture } from "./process.mjs";

export const largestSeed = 16384;

/**
 * A case's model with its inputs as initializers, where a mutation can reach them. Protobuf merges
 * a second graph into the first.
 * @param {string} folder
 */
function withInputs(folder) {
  const data = join(folder, "test_data_set_0");
  const inputs = readdirSync(data).filter((file) => file.startsWith("input_"));
  const tensors = inputs.map((file) => readFileSync(join(data, file)));
  if (tensors.some((tensor) => tensor.length > largestSeed)) return undefined;
  const graph = bytes(7, ...tensors.map((tensor) => bytes(5, tensor)));
  return Buffer.concat([readFileSync(join(folder, "model.onnx")), Buffer.from(graph)]);
}

/** The backend cases, the field cases, and every model of the C++ tests. @param {string} to */
export async function writeModelSeeds(to) {
  mkdirSync(to, { recursive: true });
  for (const cases of [await onnxCasesFolder(), join(root, "tests", "data", "field-cases")]) {
    for (const folder of readdirSync(cases).map((name) => join(cases, name))) {
      const seed = existsSync(join(folder, "test_data_set_0")) && withInputs(folder);
      if (seed && seed.length <= largestSeed) writeFileSync(join(to, basename(folder)), seed);
    }
  }
  await configure("native", { tests: true });
  await compile("native", "fourlane_tests");
  const tests = join(buildFolder("native"), "tests", "fourlane_tests");
  await capture([tests, "--test-case-exclude=*byte damaged*,*cut short*,*allocation*"], {
    env: { FOURLANE_KEEP_MODELS: to },
  });
}
