// npm run bench -- gpu
import { benchModelPaths } from "../../scripts/lib/bench_models.mjs";
import { buildPackage } from "../../scripts/lib/dist.mjs";
import { Unavailable } from "../../scripts/lib/failure.mjs";
import { softwareGpuEnvironment } from "../../scripts/lib/software_gpu.mjs";
import { node } from "../../scripts/lib/toolchain.mjs";
import { callInFreshNode } from "../fresh_node.mjs";
import { readGpuOptions } from "./command_line.mjs";
import { packKit } from "./kit/pack.mjs";
import { adapterOf, raceAndReport } from "./report.mjs";

export const gpuUsage =
  "npm run bench -- gpu [part of a model's name ...] [--rounds 30] [--pack folder]";

/**
 * @param {import("./cases.mjs").Case} found
 * @param {string} program
 * @returns {Promise<import("./report.mjs").Entry>}
 */
async function entryFor({ name, model, floatModel }, program) {
  const paths = await benchModelPaths(floatModel ? [model, floatModel] : [model]);
  const path = paths[model];
  if (!floatModel) return { name, path };
  const call = {
    module: "gpu/noise.mjs",
    name: "measureNoise",
    args: [name, path, paths[floatModel]],
  };
  return { name, path, noise: await callInFreshNode(program, call) };
}

/** The machine's own GPU, or else lavapipe. @param {string} program */
async function findGpu(program) {
  const own = await adapterOf({ program });
  if (own) return { host: { program }, adapter: own };
  const host = { program, env: await softwareGpuEnvironment() };
  const adapter = await adapterOf(host);
  if (!adapter) throw new Unavailable("Dawn finds no GPU, and no adapter on lavapipe either");
  return { host, adapter };
}

/** @param {string[]} args */
export async function gpuCommand(args) {
  const { chosen, rounds, kitFolder } = readGpuOptions(args, gpuUsage);
  await buildPackage();
  const program = await node(26);
  const entries = [];
  for (const each of chosen) entries.push(await entryFor(each, program));
  if (kitFolder) return packKit(entries, program, kitFolder);
  const { host, adapter } = await findGpu(program);
  await raceAndReport(entries, host, adapter, rounds);
}
