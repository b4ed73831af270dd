// Words for the line that ends a report.
import { arch, availableParallelism, cpus, type } from "node:os";

export const machine = () =>
  `${cpus()[0]?.model}, ${availableParallelism()} cores, ${type()} ${arch()}`;

/** @param {number} threads */
export const threadsText = (threads) => (threads === 1 ? "One thread" : `${threads} threads`);
