// How each group of cases is measured and shown, and on which hosts.
import { alternate } from "./alternate.mjs";
import { memoryTable } from "./memory_table.mjs";
import { timeTable } from "./time_table.mjs";

/**
 * @typedef {object} Group
 * @property {string[]} hosts
 * @property {(host: import("./hosts.mjs").Host, task: Task) => Promise<Figures>} measure
 * @property {(results: import("./time_table.mjs").Result[]) => string} table
 *
 * @typedef {import("./hosts.mjs").Task} Task
 * @typedef {Record<string, number>} Figures
 */

/** Each start costs a process or a page. */
export const mostStarts = 5;

/** @type {Group} */
const speed = {
  hosts: ["node", "chromium"],
  measure: (host, task) => host.race(task),
  table: timeTable,
};

/** @satisfies {Record<string, Group>} */
export const groups = {
  Models: { ...speed, hosts: [...speed.hosts, "native"] },
  Operators: speed,
  "Without copies": speed,
  Start: {
    hosts: ["node", "chromium"],
    measure: (host, task) =>
      alternate(["Fourlane", "onnxruntime-web"], Math.min(task.rounds, mostStarts), (contender) =>
        host.callFresh("start.mjs", "timeStart", task, contender),
      ),
    table: timeTable,
  },
  Memory: {
    hosts: ["node"],
    measure: (host, task) => host.callFresh("memory.mjs", "measureMemory", task),
    table: memoryTable,
  },
};
