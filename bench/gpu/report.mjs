// Measures each case in a process of its own, and prints the tables.
import { readFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { Failure, report } from "../../scripts/lib/failure.mjs";
import { root } from "../../scripts/lib/paths.mjs";
import { capture } from "../../scripts/lib/process.mjs";
import { callInFreshNode } from "../fresh_node.mjs";
import { ours, peer } from "./names.mjs";
import { gpuTables, hasFailed, summaryOf } from "./tables.mjs";

/**
 * @typedef {Pick<import("./measure.mjs").Request, "name" | "path" | "noise">} Entry
 * @typedef {{ program: string, env?: NodeJS.ProcessEnv }} Host A Node, and what Dawn needs there.
 * @typedef {import("./dawn.mjs").Adapter} Adapter
 */

/** A software driver takes up to seconds for a run. */
const paces = {
  software: { rounds: 5, runsPerRound: 1, warmsUp: false },
  hardware: { rounds: 30, runsPerRound: 8, warmsUp: true },
};

/** @param {Host} host @returns {Promise<Adapter | null>} */
export const adapterOf = ({ program, env }) =>
  callInFreshNode(program, { module: "gpu/dawn.mjs", name: "describeAdapter", args: [] }, env);

/** @param {Host} host @param {Adapter} adapter @param {typeof paces.software} pace */
async function describeSetup({ program }, { features }, { rounds, runsPerRound }) {
  const { version, devDependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const node = (await capture([program, "--version"])).trim().slice(1);
  return [
    `Times are medians of ${rounds} alternating rounds of ${runsPerRound} run(s).`,
    `${ours} ${version}, ${peer} ${devDependencies[peer]}, webgpu ${devDependencies.webgpu}, Node ${node}.`,
    `The adapter has ${features.join(" and ") || "neither shader-f16 nor subgroups"}.`,
    `${cpus()[0]?.model}, ${availableParallelism()} cores.`,
  ].join(" ");
}

/**
 * Throws after the tables if an engine failed, or disagreed with the CPU.
 * @param {Entry[]} entries
 * @param {Host} host
 * @param {Adapter} adapter
 * @param {number} [rounds]
 */
export async function raceAndReport(entries, host, adapter, rounds) {
  const usual = paces[adapter.isSoftware ? "software" : "hardware"];
  const pace = { ...usual, rounds: rounds ?? usual.rounds };
  const title = `GPU: ${adapter.title}${adapter.isSoftware ? ", a software driver" : ""}`;
  const results = [];
  const crashed = [];
  for (const entry of entries) {
    console.error(`${title}: ${entry.name}`);
    const call = { module: "gpu/measure.mjs", name: "measureOnGpu", args: [{ ...entry, ...pace }] };
    try {
      const result = { name: entry.name, ...(await callInFreshNode(host.program, call, host.env)) };
      results.push(result);
      // A run that is cut short, as on a borrowed machine, has still said something.
      console.error(summaryOf(result));
    } catch (error) {
      report(error);
      crashed.push(entry);
    }
  }
  console.log(`\n### ${title}\n\n${gpuTables(results)}\n`);
  console.log(await describeSetup(host, adapter, pace));
  if (adapter.isSoftware) console.log("These times say nothing about the speed on a real GPU.");
  const failed = [...crashed, ...results.filter(hasFailed)].map(({ name }) => name);
  if (failed.length > 0) throw new Failure(`these cases failed: ${failed.join("; ")}`);
}
