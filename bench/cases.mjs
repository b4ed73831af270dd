// What is measured. This module loads in Node and in a page.
import { adapterCases } from "./adapter_cases.mjs";
import { forestCases } from "./forest_cases.mjs";
import { batchCase, halfCases, modelCases } from "./model_cases.mjs";
import { operatorCases } from "./operator_cases.mjs";
import { quantizedCases } from "./quantized_cases.mjs";
import { scalingCases } from "./scaling_cases.mjs";
import { speechCases } from "./speech_cases.mjs";

/**
 * @typedef {object} Case
 * @property {string} name
 * @property {keyof typeof import("./groups.mjs").groups} group Each has a table.
 * @property {string | (() => Uint8Array)} model A name in scripts/lib/bench_models.mjs, or its bytes.
 * @property {(file?: Uint8Array) => import("../tests/models/engines.mjs").Tensors} feeds
 * @property {string} [feedsFile] Named as a model is. `feeds` is given its bytes.
 * @property {Record<string, import("./contenders.mjs").Contender>} [peers] More, at one thread.
 * @property {string} [floatModel] The model that this one was converted from. Fourlane races it too.
 * @property {(request: import("./hosts.mjs").Request) => Promise<typeof import("../tests/models/compare.mjs").compareOutputs>} [comparison]
 *   Makes the check that the engines agree, where they may differ by more than float32 would.
 * @property {string} [tflite] The same network for LiteRT.js, as named in scripts/lib/peers.mjs.
 * @property {typeof import("../tests/models/adapters.mjs").inFourlane} [ours] In place of run().
 */

/** @typedef {Pick<Case, "name" | "group"> & Partial<Case>} Listed Its group builds the work. */

/** @param {Case["group"]} group */
const modelsIn = (group, list = modelCases) => list.map((each) => ({ ...each, group }));

/** @type {(Case | Listed)[]} */
export const cases = [
  ...modelsIn("Models"),
  ...modelsIn("Float16", halfCases),
  ...quantizedCases,
  ...speechCases.map((each) => /** @type {Case} */ ({ ...each, group: "Speech" })),
  ...modelsIn("Forests", forestCases),
  ...operatorCases,
  { name: "SELU network 784-256-256-10, batch 64, Adam", group: "Training" },
  ...adapterCases.map((each) => /** @type {Listed} */ ({ ...each, group: "Adapters" })),
  ...[
    "Feature extraction, fp32",
    "Feature extraction, q8",
    "Text generation, q4",
    "Speech recognition, fp32",
    "Speech recognition, q8",
    "Voice detection",
  ].map((name) => /** @type {Listed} */ ({ name, group: "Libraries" })),
  { name: "ResNet-50 from a URL", group: "Proxy" },
  { name: "ResNet-50 from bytes", group: "Proxy" },
  ...modelsIn("Start", [...modelCases, batchCase]),
  ...scalingCases.map((each) => /** @type {Listed} */ ({ ...each, group: "Scaling" })),
  ...modelsIn("Memory"),
  ...modelsIn("Memory", halfCases),
  ...modelsIn(
    "Memory of a load",
    modelCases.filter(({ name }) => name === "MiniLM-L6, 16 tokens"),
  ),
];
