// npm run fuzz [-- onnx|checkpoint|graph ...] [--minutes 20], or with the files of findings to run again.
import { existsSync, mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { buildFolder, compile, configure } from "./lib/cmake.mjs";
import { Failure, main } from "./lib/failure.mjs";
import { largestSeed, writeModelSeeds } from "./lib/fuzz_seeds.mjs";
import { root } from "./lib/paths.mjs";
import { run } from "./lib/process.mjs";

const folder = buildFolder("fuzz");
const models = join(folder, "seeds");

/** @type {Record<string, string[]>} */
const targets = {
  onnx: [models, `-max_len=${largestSeed}`],
  checkpoint: [`-seed_inputs=${join(root, "tests", "data", "checkpoint-1.safetensors")}`],
  graph: [models, `-max_len=${4 * largestSeed}`],
};

const env = { ASAN_OPTIONS: "quarantine_size_mb=32", UBSAN_OPTIONS: "print_stacktrace=1" };

await main(async () => {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { minutes: { type: "string", default: "20" } },
  });
  const seconds = Math.round(Number(values.minutes) * 60);
  if (!(seconds > 0)) throw new Failure("--minutes takes a positive number");
  const named = positionals.filter((word) => Object.hasOwn(targets, word));
  const files = positionals.filter((word) => !named.includes(word)).map((file) => resolve(file));
  const unknown = files.find((file) => !existsSync(file));
  if (unknown) throw new Failure(`${unknown} is no file, nor one of ${Object.keys(targets)}`);

  await configure("fuzz", { tests: true });
  for (const name of named.length > 0 ? named : Object.keys(targets)) {
    await compile("fuzz", `${name}_fuzzer`);
    const corpus = join(folder, "corpus", name);
    mkdirSync(corpus, { recursive: true });
    if (files.length === 0 && !existsSync(models)) await writeModelSeeds(models);
    const work = [corpus, ...targets[name], `-max_total_time=${seconds}`, "-print_final_stats=1"];
    const program = join(folder, "tests", "fuzz", `${name}_fuzzer`);
    const options = ["-timeout=60", `-artifact_prefix=${folder}/${name}-`];
    await run([program, ...options, ...(files.length > 0 ? files : work)], { env });
  }
});
