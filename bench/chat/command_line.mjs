// Reads the options of `npm run bench -- chat`.
import { commandLine } from "../options.mjs";
import { cases } from "./cases.mjs";
import { chatHosts } from "./hosts.mjs";

/** @type {import("./race.mjs").Peer[]} */
const allPeers = ["default", "wasm", "native"];
const allHosts = Object.keys(chatHosts);

export const chatUsage = `npm run bench -- chat [part of a case's name ...] [--host ${allHosts.join("|")}]
                 [--peer ${allPeers.join("|")}] [--threads 1] [--rounds 9]`;

const { misuse, parse, positiveCount } = commandLine(chatUsage);

/**
 * @template {string} Name
 * @param {string} kind
 * @param {Name[]} known
 * @param {string[]} [named] By default, all.
 */
function chosen(kind, known, named = known) {
  const unknown = named.find((name) => !known.some((each) => each === name));
  if (unknown !== undefined) throw misuse(`a chat has no ${kind} called "${unknown}"`);
  return known.filter((name) => named.includes(name));
}

/** @param {string[]} parts */
function casesNamed(parts) {
  /** @param {{ name: string }} each @param {string} part */
  const has = ({ name }, part) => name.toLowerCase().includes(part.toLowerCase());
  const unknown = parts.find((part) => !cases.some((each) => has(each, part)));
  if (unknown !== undefined) {
    const names = cases.map(({ name }) => `"${name}"`).join(", ");
    throw misuse(`no case has "${unknown}" in its name. They are ${names}`);
  }
  return cases.filter((each) => parts.length === 0 || parts.some((part) => has(each, part)));
}

/** @param {string[]} args */
export function readChatOptions(args) {
  const { values, positionals } = parse({
    args,
    allowPositionals: true,
    options: {
      host: { type: "string", multiple: true },
      peer: { type: "string", multiple: true },
      threads: { type: "string", default: "1" },
      rounds: { type: "string", default: "9" },
    },
  });
  const threads = positiveCount("--threads", values.threads);
  if (threads > 1 && values.peer?.includes("wasm"))
    throw misuse("llama.cpp's wasm build has no threads, so it races only at --threads 1");
  return {
    hostNames: chosen("host", allHosts, values.host),
    peers: chosen("peer", allPeers, values.peer).filter((peer) => peer !== "wasm" || threads === 1),
    cases: casesNamed(positionals),
    threads,
    rounds: positiveCount("--rounds", values.rounds),
  };
}
