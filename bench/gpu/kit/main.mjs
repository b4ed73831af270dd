// What run.sh starts, once it has unpacked the kit.
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { main, Unavailable } from "../../../scripts/lib/failure.mjs";
import { root } from "../../../scripts/lib/paths.mjs";
import { readGpuOptions } from "../command_line.mjs";
import { adapterOf, raceAndReport } from "../report.mjs";
import { fillIn } from "./hollow_model.mjs";

/** @typedef {import("../report.mjs").Entry & { holes: import("./hollow_model.mjs").Hole[] }} Packed */

/** @param {Packed} packed */
async function filled({ holes, ...entry }) {
  const path = join(root, `${entry.path}.onnx`);
  await writeFile(path, fillIn(await readFile(join(root, entry.path)), holes));
  return { ...entry, path };
}

await main(async () => {
  const usage = "sh run.sh [part of a model's name ...] [--rounds 30]";
  const { chosen, rounds, kitFolder, misuse } = readGpuOptions(process.argv.slice(2), usage);
  if (kitFolder) throw misuse("only a checkout can pack a kit");
  /** @type {Packed[]} */
  const packed = JSON.parse(await readFile(join(root, "models", "index.json"), "utf8"));
  const wanted = packed.filter(({ name }) => chosen.some((each) => each.name === name));
  if (wanted.length === 0)
    throw misuse(`this kit has only: ${packed.map(({ name }) => name).join("; ")}`);
  const host = { program: process.execPath };
  const adapter = await adapterOf(host);
  if (!adapter)
    throw new Unavailable(
      "Dawn finds no GPU. Set VK_DRIVER_FILES to the Vulkan driver's JSON file",
    );
  const entries = [];
  for (const each of wanted) entries.push(await filled(each));
  console.error("The models have their real graphs, and seeded weights.");
  await raceAndReport(entries, host, adapter, rounds);
});
