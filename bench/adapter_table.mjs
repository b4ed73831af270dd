// Prints what adapters.mjs measures, beside the same step in PEFT.
import { benchModelPaths } from "../scripts/lib/bench_models.mjs";
import { hubPython, withPeft } from "../scripts/lib/hub_models.mjs";
import { capture } from "../scripts/lib/process.mjs";
import { durationText } from "../web/tools/units.mjs";
import { fewTokens, manyTokens, rank } from "./adapter_cases.mjs";
import { factor, markdownTable, size } from "./markdown.mjs";

/** @type {Promise<number> | undefined} */
let peftStep;

/** PEFT has the weights in float32, whichever file they are from. @param {import("./hosts.mjs").Task} task */
async function timePeft({ threads, rounds }) {
  const { smollm2_gqa } = await benchModelPaths(["smollm2_gqa"]);
  const counts = [rank, manyTokens, threads, rounds].map(String);
  const command = [await hubPython(), "scripts/hub/time_peft.py", smollm2_gqa, ...counts];
  return Number(await capture(command, { env: await withPeft() }));
}

/** @type {import("./groups.mjs").Group["measure"]} */
export async function measureBesidePeft(host, task) {
  peftStep ??= timePeft(task);
  return {
    peftStep: await peftStep,
    ...(await host.callFresh("adapters.mjs", "measureAdapters", task)),
  };
}

/** @param {import("./time_table.mjs").Result[]} results */
export function adapterTable(results) {
  const times = results.map(({ name, figures: { step, forward, peftStep } }) => [
    name,
    ...[step, forward].map(durationText),
    factor(step / forward),
    durationText(peftStep),
  ]);
  const heaps = results.map(({ name, figures: { heap, smallHeap, file } }) => [
    name,
    ...[file, heap, smallHeap].map(size),
    factor(smallHeap / file),
  ]);
  const heapTitles = [manyTokens, fewTokens].map((count) => `Heap, ${count} tokens`);
  return [
    markdownTable(["Case", "Step", "Forward pass", "Ratio", "Step in PEFT, native"], times),
    markdownTable(["Case", "File", ...heapTitles, "That over the file"], heaps),
    `The adapters have rank ${rank}, and the times are for ${manyTokens} tokens.`,
  ].join("\n\n");
}
