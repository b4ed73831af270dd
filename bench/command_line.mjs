// Reads the options of `npm run bench`.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { chatUsage } from "./chat/command_line.mjs";
import { gpuUsage } from "./gpu/command.mjs";
import { hosts } from "./hosts.mjs";
import { commandLine, fromCaller } from "./options.mjs";
import { sweepUsage } from "./sweep/command_line.mjs";

const usage = `npm run bench -- [part of a case's name or group ...] [--host ${Object.keys(hosts).join("|")}]
                 [--simd relaxed|simd128] [--threads 1] [--rounds 30] [--against checkout]
       ${chatUsage}
       ${gpuUsage}
       ${sweepUsage}`;

const { misuse, parse, positiveCount } = commandLine(usage);

export { misuse };

/** @param {string} checkout */
function distOf(checkout) {
  const dist = fromCaller(checkout, "dist");
  if (existsSync(join(dist, "index.js"))) return dist;
  throw misuse(`${dist} holds no build of Fourlane. Run npm run build in that checkout first`);
}

export function readOptions() {
  const { values, positionals } = parse({
    allowPositionals: true,
    options: {
      host: { type: "string", multiple: true, default: ["node", "chromium"] },
      simd: { type: "string", default: "relaxed" },
      threads: { type: "string", default: "1" },
      rounds: { type: "string", default: "30" },
      against: { type: "string" },
    },
  });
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
