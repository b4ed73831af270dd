// npm run bench -- sweep
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { buildPackage } from "../../scripts/lib/dist.mjs";
import { Failure } from "../../scripts/lib/failure.mjs";
import { root } from "../../scripts/lib/paths.mjs";
import { node } from "../../scripts/lib/toolchain.mjs";
import { callInFreshNode } from "../fresh_node.mjs";
import { machine } from "../setup.mjs";
import { listCases, sweepFolder } from "./cases.mjs";
import { casesNamed, readSweepOptions } from "./command_line.mjs";
import { listOf, sweepReport } from "./report.mjs";

// wasm memory never shrinks, so each batch of this many cases gets a process of its own.
const batchSize = 20;

/** @param {import("./cases.mjs").Case[]} cases @param {import("./race.mjs").Settings} settings */
export async function raceInBatches(cases, settings) {
  const program = await node(26);
  /** @type {import("./report.mjs").Result[]} */
  const results = [];
  for (let first = 0; first < cases.length; first += batchSize) {
    console.error(`Sweep: ${first + 1} of ${cases.length}: ${cases[first].name}`);
    const args = [cases.slice(first, first + batchSize), settings];
    results.push(
      ...(await callInFreshNode(program, { module: "sweep/race.mjs", name: "raceCases", args })),
    );
  }
  return results;
}

/** @param {string[]} args */
export async function sweepCommand(args) {
  const { parts, printsAll, simd, rounds } = readSweepOptions(args);
  const folder = await sweepFolder();
  const cases = casesNamed(listCases(folder), parts);
  await buildPackage();
  const results = await raceInBatches(cases, { folder, simd, rounds });
  const { devDependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const method = `One thread, the ${simd} build; medians of up to ${rounds} alternating rounds`;
  console.log(`\n${sweepReport(results, printsAll)}`);
  console.log(`${method}. onnxruntime-web ${devDependencies["onnxruntime-web"]}. ${machine()}.`);
  const faults = listOf(results, "fault");
  if (faults) throw new Failure(`these cases failed, and were not timed:\n${faults}`);
}
