// npm run bench [-- options]
import { readFileSync } from "node:fs";
import { arch, availableParallelism, cpus, type } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { hosts } from "../bench/hosts.mjs";
import { table } from "../bench/table.mjs";
import { buildPackage } from "./lib/dist.mjs";
import { Failure, main } from "./lib/failure.mjs";
import { modelPaths } from "./lib/models.mjs";
import { root } from "./lib/paths.mjs";

const usage = `npm run bench -- [part of a case's name or group ...] [--host ${Object.keys(hosts).join("|")}]
                 [--simd relaxed|simd128] [--rounds 30]`;

/** @param {string} problem */
const misuse = (problem) => new Failure(`${problem}\nusage: ${usage}`);

function parseCommandLine() {
  try {
    return parseArgs({
      allowPositionals: true,
      options: {
        host: { type: "string", multiple: true, default: Object.keys(hosts) },
        simd: { type: "string", default: "relaxed" },
        rounds: { type: "string", default: "30" },
      },
    });
  } catch (error) {
    throw misuse(/** @type {Error} */ (error).message);
  }
}

async function readOptions() {
  const { values, positionals } = parseCommandLine();
  const rounds = Number(values.rounds);
  const simd = /** @type {const} */ (["relaxed", "simd128"]).find((name) => name === values.simd);
  if (!simd) throw misuse(`no build is called "${values.simd}"`);
  if (!Number.isInteger(rounds) || rounds < 1) throw misuse("--rounds takes a positive count");
  const unknown = values.host.find((host) => !Object.hasOwn(hosts, host));
  if (unknown !== undefined) throw misuse(`no host is called "${unknown}"`);
  await buildPackage();
  // The cases import the package.
  const { cases } = await import("../bench/cases.mjs");
  const parts = positionals.length > 0 ? positionals.map((part) => part.toLowerCase()) : [""];
  const chosen = cases.filter(({ name, group = "Models" }) =>
    parts.some((part) => `${group} ${name}`.toLowerCase().includes(part)),
  );
  if (chosen.length === 0) {
    throw misuse(`no case matches. They are: ${cases.map(({ name }) => name).join("; ")}`);
  }
  return { chosen, hostNames: values.host, simd, rounds };
}

function describeSetup() {
  const { version, devDependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const machine = `${cpus()[0]?.model}, ${availableParallelism()} cores, ${type()} ${arch()}`;
  return `Fourlane ${version}, onnxruntime-web ${devDependencies["onnxruntime-web"]}, TensorFlow.js ${devDependencies["@tensorflow/tfjs-core"]}. ${machine}.`;
}

await main(async () => {
  const { chosen, hostNames, simd, rounds } = await readOptions();
  const models = await modelPaths(
    chosen.map(({ model }) => model).filter((m) => typeof m === "string"),
  );
  for (const hostName of hostNames) {
    const host = await hosts[hostName](models);
    try {
      for (const group of new Set(chosen.map((each) => each.group))) {
        const results = [];
        for (const { name } of chosen.filter((each) => each.group === group)) {
          console.error(`${host.title}: ${name}`);
          results.push({ name, times: await host.measure({ name, simd, rounds }) });
        }
        console.log(
          `\n### ${group ?? "Models"}: ${host.title}, ${simd} build\n\n${table(results)}\n`,
        );
      }
    } finally {
      await host.close?.();
    }
  }
  console.log(`One thread; medians of ${rounds} alternating rounds. ${describeSetup()}`);
});
