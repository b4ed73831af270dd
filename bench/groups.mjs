// How each group of cases is measured and shown, and on which hosts.
import { adapterTable, measureBesidePeft } from "./adapter_table.mjs";
import { alternate } from "./alternate.mjs";
import { decodingTable } from "./decoding_table.mjs";
import { libraryTable, measureLibrary, removeProjects } from "./libraries.mjs";
import { loadTable, memoryTable } from "./memory_table.mjs";
import { measureStalls, stallTable } from "./proxy.mjs";
import { scalingTable } from "./scaling_table.mjs";
import { timeTable } from "./time_table.mjs";
import { trainingTable } from "./training_table.mjs";

/**
 * @typedef {object} Group
 * @property {string[]} hosts
 * @property {number} [mostRounds] Where a round is slow.
 * @property {boolean} [racesOtherBuild] Whether it can be run with --against.
 * @property {(host: import("./hosts.mjs").Host, task: Task) => Promise<Figures>} measure
 * @property {(results: import("./time_table.mjs").Result[]) => string} table
 * @property {() => Promise<void>} [close]
 *
 * @typedef {import("./hosts.mjs").Task} Task
 * @typedef {Record<string, number>} Figures
 */

/** @type {Group} */
const speed = {
  hosts: ["node", "chromium"],
  racesOtherBuild: true,
  measure: (host, task) => host.race(task),
  table: timeTable,
};

/** @satisfies {Record<string, Group>} */
export const groups = {
  Models: {
    ...speed,
    hosts: [...speed.hosts, "firefox", "webkit", "native"],
    // One frame of Silero measures the cost of a call, and not of the arithmetic.
    table: (results) => timeTable(results, "Silero"),
  },
  Float16: speed,
  // onnxruntime-web runs MobileNetV2 more slowly in int8 than in float32.
  "Quantized, int8": { ...speed, table: (results) => timeTable(results, "MobileNetV2") },
  "Quantized, int4 products": { ...speed, mostRounds: 10 },
  "Quantized, int4 decoding": {
    hosts: speed.hosts,
    mostRounds: 8,
    measure: (host, task) => host.callFresh("decoding.mjs", "measureDecoding", task),
    table: decodingTable,
  },
  Speech: { ...speed, mostRounds: 5 },
  Forests: { ...speed, mostRounds: 7 },
  // A softmax of ten numbers measures the cost of a call too.
  Operators: { ...speed, table: (results) => timeTable(results, "1x10") },
  "Without copies": speed,
  Training: {
    hosts: speed.hosts,
    measure: (host, task) => host.callFresh("training.mjs", "measureTraining", task),
    table: trainingTable,
  },
  Adapters: { hosts: speed.hosts, mostRounds: 5, measure: measureBesidePeft, table: adapterTable },
  Libraries: {
    hosts: ["chromium"],
    mostRounds: 9,
    measure: (_, task) => measureLibrary(task),
    table: libraryTable,
    close: removeProjects,
  },
  Proxy: {
    hosts: ["chromium"],
    mostRounds: 3,
    measure: (_, task) => measureStalls(task),
    table: stallTable,
  },
  Start: {
    hosts: ["node", "chromium"],
    // Each start costs a process or a page.
    mostRounds: 5,
    racesOtherBuild: true,
    measure: (host, task) =>
      alternate(
        ["Fourlane", task.otherBuild ? "Other build" : "onnxruntime-web"],
        task.rounds,
        (contender) => host.callFresh("start.mjs", "timeStart", task, contender),
      ),
    table: timeTable,
  },
  Scaling: {
    hosts: ["node"],
    mostRounds: 3,
    measure: (host, task) => host.callFresh("scaling.mjs", "measureScaling", task),
    table: scalingTable,
  },
  Memory: {
    hosts: ["node"],
    measure: (host, task) => host.callFresh("memory.mjs", "measureMemory", task),
    table: memoryTable,
  },
  "Memory of a load": {
    hosts: ["node"],
    measure: (host, task) => host.callFresh("load_memory.mjs", "measureLoads", task),
    table: loadTable,
  },
};
