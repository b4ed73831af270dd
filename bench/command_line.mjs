// Reads the options of `npm run bench`.
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { Failure } from "../scripts/lib/failure.mjs";
import { hosts } from "./hosts.mjs";

const usage = `npm run bench -- [part of a case's name or group ...] [--host ${Object.keys(hosts).join("|")}]
                 [--simd relaxed|simd128] [--threads 1] [--rounds 30] [--against checkout]`;

/** @param {string} problem */
export const misuse = (problem) => new Failure(`${problem}\nusage: ${usage}`);

function parseCommandLine() {
  try {
    return parseArgs({
      allowPositionals: true,
      options: {
        host: { type: "string", multiple: true, default: ["node", "chromium"] },
        simd: { type: "string", default: "relaxed" },
        threads: { type: "string", default: "1" },
        rounds: { type: "string", default: "30" },
        against: { type: "string" },
      },
    });
  } catch (error) {
    throw misuse(/** @type {Error} */ (error).message);
  }
}

/** @param {string} option @param {string} text */
function positiveCount(option, text) {
  const count = Number(text);
  if (!Number.isInteger(count) || count < 1) throw misuse(`${option} takes a positive count`);
  return count;
}

/** @param {string} checkout */
function distOf(checkout) {
  // npm runs a script in the project's root, and passes the caller's folder as INIT_CWD.
  const dist = resolve(process.env.INIT_CWD ?? "", checkout, "dist");
  if (existsSync(join(dist, "index.js"))) return dist;
  throw misuse(`${dist} holds no build of Fourlane. Run npm run build in that checkout first`);
}

export function readOptions() {
  const { values, positionals } = parseCommandLine();
  const simd = /** @type {const} */ (["relaxed", "simd128"]).find((name) => name === values.simd);
  if (!simd) throw misuse(`no build is called "${values.simd}"`);
  const unknown = values.host.find((host) => !Object.hasOwn(hosts, host));
  if (unknown !== undefined) throw misuse(`no host is called "${unknown}"`);
  const threads = positiveCount("--threads", values.threads);
  const rounds = positiveCount("--rounds", values.rounds);
  const otherBuild = values.against === undefined ? undefined : distOf(values.against);
  if (otherBuild && values.host.includes("native"))
    throw misuse("--against compares wasm builds, so it does not work with --host native");
  const parts = positionals.length > 0 ? positionals.map((part) => part.toLowerCase()) : [""];
  return { parts, hostNames: values.host, settings: { simd, threads, rounds, otherBuild } };
}
