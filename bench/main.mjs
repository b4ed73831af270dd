// npm run bench [-- options]
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { benchModelPaths } from "../scripts/lib/bench_models.mjs";
import { buildPackage } from "../scripts/lib/dist.mjs";
import { main } from "../scripts/lib/failure.mjs";
import { root } from "../scripts/lib/paths.mjs";
import { liteRtFolder, peerVersions } from "../scripts/lib/peers.mjs";
import { chatCommand } from "./chat/command.mjs";
import { misuse, readOptions } from "./command_line.mjs";
import { gpuCommand } from "./gpu/command.mjs";
import { groups } from "./groups.mjs";
import { hosts } from "./hosts.mjs";
import { machine, threadsText } from "./setup.mjs";
import { sweepCommand } from "./sweep/command.mjs";

/**
 * @typedef {import("./cases.mjs").Listed} Case
 * @typedef {Omit<import("./hosts.mjs").Task, "name">} Settings
 */

/** @param {Case} each @param {string} hostName */
const runsOn = ({ group }, hostName) => groups[group].hosts.includes(hostName);

/** @param {import("./groups.mjs").Group} group @param {number} asked */
const roundsOf = ({ mostRounds = Infinity }, asked) => Math.min(asked, mostRounds);

/** @param {import("./groups.mjs").Group} group */
const racesOtherBuild = (group) => group.racesOtherBuild === true;

/** @param {string[]} parts @param {string[]} hostNames @param {Settings} settings */
async function chooseCases(parts, hostNames, { otherBuild }) {
  // Imported late, because the cases import the package, which must have been built first.
  const { cases } = await import("./cases.mjs");
  const possible = cases
    .filter((each) => hostNames.some((host) => runsOn(each, host)))
    .filter(({ group }) => !otherBuild || racesOtherBuild(groups[group]));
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
 * @param {Settings} settings
 */
async function filesFor(cases, hostName, { threads, otherBuild }) {
  const names = cases
    .flatMap(({ model, floatModel, feedsFile }) => [model, floatModel, feedsFile])
    .filter((model) => typeof model === "string");
  const hasTflite = cases.some(({ group, tflite }) => group === "Models" && tflite);
  const racesLiteRt =
    hasTflite && !otherBuild && threads === 1 && ["node", "chromium"].includes(hostName);
  return {
    models: await benchModelPaths(names),
    liteRt: racesLiteRt ? await liteRtFolder() : undefined,
    otherBuild,
  };
}

/**
 * @param {Settings} settings
 * @param {Case[]} cases
 * @param {string} tables Only the engines that they name are listed.
 */
function describeSetup({ threads, rounds, otherBuild }, cases, tables) {
  const { version, devDependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const versions = {
    Fourlane: version,
    "onnxruntime-web": devDependencies["onnxruntime-web"],
    "onnxruntime-node": peerVersions.onnxRuntimeNode,
    "LiteRT.js": peerVersions.liteRt,
    "TensorFlow.js": devDependencies["@tensorflow/tfjs-core"],
    "Other build": `from ${otherBuild}`,
  };
  const engines = Object.entries(versions)
    .filter(([name]) => tables.includes(name))
    .map((entry) => entry.join(" "));
  const shortened = [...new Set(cases.map(({ group }) => group))]
    .filter((group) => roundsOf(groups[group], rounds) < rounds)
    .map((group) => `${roundsOf(groups[group], rounds)} for "${group}"`);
  const exceptions = shortened.length > 0 ? ` (${shortened.join(", ")})` : "";
  const method = `${threadsText(threads)}; times are medians of ${rounds} alternating rounds${exceptions}`;
  return `${[method, engines.join(", "), machine()].filter(Boolean).join(". ")}.`;
}

async function raceOnCpu() {
  const { parts, hostNames, settings } = readOptions();
  await buildPackage();
  const chosen = await chooseCases(parts, hostNames, settings);
  let tables = "";
  for (const hostName of hostNames) {
    const cases = chosen.filter((each) => runsOn(each, hostName));
    if (cases.length === 0) continue;
    const files = await filesFor(cases, hostName, settings);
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
}

const [first, ...rest] = process.argv.slice(2);
const command = new Map([
  ["chat", chatCommand],
  ["gpu", gpuCommand],
  ["sweep", sweepCommand],
]).get(first);
await main(command ? () => command(rest) : raceOnCpu);
