// npm run bench -- chat
import { join } from "node:path";
import { buildPackage } from "../../scripts/lib/dist.mjs";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { llamaCppProgram, smolLm2Gguf } from "../../scripts/lib/llama_cpp.mjs";
import { peerVersions } from "../../scripts/lib/peers.mjs";
import { node } from "../../scripts/lib/toolchain.mjs";
import { callInFreshNode } from "../fresh_node.mjs";
import { machine, threadsText } from "../setup.mjs";
import { readChatOptions } from "./command_line.mjs";
import { chatTables } from "./tables.mjs";

/**
 * Builds only what these peers need.
 * @param {import("./race.mjs").Peer[]} peers
 * @returns {Promise<import("./hosts.mjs").Files>}
 */
async function filesFor(peers) {
  /** @param {"wasm" | "native"} build */
  const driver = (build) => (peers.includes(build) ? llamaCppProgram("driver", build) : undefined);
  const [native, wasm] = [await driver("native"), await driver("wasm")];
  const gguf = native || wasm ? await smolLm2Gguf() : undefined;
  return { folder: join(await hubFolders.smollm2(), "gqa"), gguf, native, wasm };
}

/** @param {string[]} args */
export async function chatCommand(args) {
  const { hostNames, peers, cases, threads, rounds } = readChatOptions(args);
  await buildPackage();
  const files = await filesFor(peers);
  const precisions = peers.includes("default") ? ["fast", "default"] : ["fast"];
  for (const hostName of hostNames) {
    console.error(`Chat: ${hostName}`);
    const { title, rates } = await callInFreshNode(await node(26), {
      module: "chat/race.mjs",
      name: "raceChats",
      args: [{ hostName, files, precisions, cases, threads, rounds }],
    });
    const tables = chatTables({ cases, peers, threads }, rates);
    console.log(`\n### SmolLM2-135M-Instruct in 4 bits: ${title}\n\n${tables}\n`);
  }
  const method = `${threadsText(threads)}; medians of ${rounds} alternating rounds`;
  const peer = files.gguf ? ` llama.cpp from llama-cpp-python ${peerVersions.llamaCppPython}.` : "";
  console.log(`${method}.${peer} ${machine()}.`);
}
