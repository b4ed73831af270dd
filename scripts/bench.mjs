// npm run bench [-- options]
import { readFileSync } from "node:fs";
import { arch, availableParallelism, cpus, type } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { groups } from "../bench/groups.mjs";
import { hosts } from "../bench/hosts.mjs";
import { benchModelPaths } from "./lib/bench_models.mjs";
import { buildPackage } from "./lib/dist.mjs";
import { Failure, main } from "./lib/failure.mjs";
import { root } from "./lib/paths.mjs";
import { liteRtFolder, peerVersions } from "./lib/peers.mjs";

/** @typedef {import("../bench/cases.mjs").Listed} Case */

const usage = `npm run bench -- [part of a case's name or group ...] [--host ${Object.keys(hosts).join("|")}]
                 [--simd relaxed|simd128] [--threads 1] [--rounds 30]`;

/** @param {string} problem */
const misuse = (problem) => new Failure(`${problem}\nusage: ${usage}`);

function parseCommandLine() {
  try {
    return parseArgs({
      allowPositionals: true,
      options: {
        host: { type: "string", multiple: true, default: ["node", "chromium"] },
        simd: { type: "string", default: "relaxed" },
        threads: { type: "string", default: "1" },
        rounds: { type: "string", default: "30" },
      },
    });
  } catch (error) {
    throw misuse(/** @type {Error} */ (error).message);
  }
}

/** @param {string} option @param {string} text */
function positiveCount(option, text) {
  const count = Number(text);
  if (!Number.isInteger(count) || count < 1) throw misuse(`${option} takes a positive count`);
  return count;
}

function readOptions() {
  const { values, positionals } = parseCommandLine();
  const simd = /** @type {const} */ (["relaxed", "simd128"]).find((name) => name === values.simd);
  if (!simd) throw misuse(`no build is called "${values.simd}"`);
  const unknown = values.host.find((host) => !Object.hasOwn(hosts, host));
  if (unknown !== undefined) throw misuse(`no host is called "${unknown}"`);
  const threads = positiveCount("--threads", values.threads);
  const rounds = positiveCount("--rounds", values.rounds);
  const parts = positionals.length > 0 ? positionals.map((part) => part.toLowerCase()) : [""];
  return { parts, hostNames: values.host, settings: { simd, threads, rounds } };
}

/** @param {Case} each @param {string} hostName */
const runsOn = ({ group }, hostName) => groups[group].hosts.includes(hostName);

/** @param {import("../bench/groups.mjs").Group} group @param {number} asked */
const roundsOf = ({ mostRounds = Infinity }, asked) => Math.min(asked, mostRounds);

/** @param {string[]} parts @param {string[]} hostNames */
async function chooseCases(parts, hostNames) {
  // The cases import the package, which has only now been built.
  const { cases } = await import("../bench/cases.mjs");
  const possible = cases.filter((each) => hostNames.some((host) => runsOn(each, host)));
  const chosen = possible.filter(({ name, group }) =>
    parts.some((part) => `${group} ${name}`.toLowerCase().includes(part)),
  );
  if (chosen.length > 0) return chosen;
  /** @param {"group" | "name"} key */
  const list = (key) => [...new Set(possible.map((each) => each[key]))].join("; ");
  const known = `The groups are: ${list("group")}. The cases are: ${list("name")}`;
  throw misuse(`no case matches on ${hostNames.join(" or ")}. ${known}`);
}

/**
 * LiteRT.js takes TensorFlow to set up, so it is fetched only if it will race.
 * @param {Case[]} cases
 * @param {string} hostName
 * @param {number} threads
 */
async function filesFor(cases, hostName, threads) {
  const names = cases
    .flatMap(({ model, floatModel }) => [model, floatModel])
    .filter((model) => typeof model === "string");
  const hasTwin = cases.some(({ group, tflite }) => group === "Models" && tflite);
  const racesLiteRt = hasTwin && threads === 1 && ["node", "chromium"].includes(hostName);
  return {
    models: await benchModelPaths(names),
    liteRt: racesLiteRt ? await liteRtFolder() : undefined,
  };
}

/**
 * @param {{ threads: number, rounds: number }} settings
 * @param {Case[]} cases
 * @param {string} tables Only the engines that they name are listed.
 */
function describeSetup({ threads, rounds }, cases, tables) {
  const { version, devDependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const versions = {
    Fourlane: version,
    "onnxruntime-web": devDependencies["onnxruntime-web"],
    "onnxruntime-node": peerVersions.onnxRuntimeNode,
    "LiteRT.js": peerVersions.liteRt,
    "TensorFlow.js": devDependencies["@tensorflow/tfjs-core"],
  };
  const engines = Object.entries(versions)
    .filter(([name]) => tables.includes(name))
    .map((entry) => entry.join(" "));
  const count = threads === 1 ? "One thread" : `${threads} threads`;
  const shortened = [...new Set(cases.map(({ group }) => group))]
    .filter((group) => roundsOf(groups[group], rounds) < rounds)
    .map((group) => `${roundsOf(groups[group], rounds)} for "${group}"`);
  const exceptions = shortened.length > 0 ? ` (${shortened.join(", ")})` : "";
  const machine = `${cpus()[0]?.model}, ${availableParallelism()} cores, ${type()} ${arch()}`;
  return `${count}; times are medians of ${rounds} alternating rounds${exceptions}. ${engines.join(", ")}. ${machine}.`;
}

await main(async () => {
  const { parts, hostNames, settings } = readOptions();
  await buildPackage();
  const chosen = await chooseCases(parts, hostNames);
  let tables = "";
  for (const hostName of hostNames) {
    const cases = chosen.filter((each) => runsOn(each, hostName));
    if (cases.length === 0) continue;
    const files = await filesFor(cases, hostName, settings.threads);
    const host = await hosts[hostName](files, settings.simd);
    try {
      for (const group of new Set(cases.map((each) => each.group))) {
        const { measure, table } = groups[group];
        const rounds = roundsOf(groups[group], settings.rounds);
        const results = [];
        for (const { name } of cases.filter((each) => each.group === group)) {
          console.error(`${group}: ${host.title}: ${name}`);
          results.push({ name, figures: await measure(host, { name, ...settings, rounds }) });
        }
        const section = `\n### ${group}: ${host.title}\n\n${table(results)}\n`;
        console.log(section);
        tables += section;
      }
    } finally {
      await host.close?.();
      for (const group of Object.values(groups)) await Object(group).close?.();
    }
  }
  console.log(describeSetup(settings, chosen, tables));
});
