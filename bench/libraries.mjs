// Races transformers.js and vad-web on Fourlane against the same on onnxruntime-web, each in a page
// of its own. The libraries choose the build, and run on one thread.
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { libraryProject } from "../tests/hosts/library_projects.mjs";
import { durationText } from "../web/tools/units.mjs";
import { alternate } from "./alternate.mjs";
import { factor, markdownTable } from "./markdown.mjs";

/** @type {Awaited<ReturnType<typeof libraryProject>>[]} */
const projects = [];

/** @param {Set<string>} files */
function gzippedCode(files) {
  const code = [...files].filter(
    (file) => /\.(m?js|wasm)$/.test(file) && !file.includes("remote_page"),
  );
  return code.reduce((sum, file) => sum + gzipSync(readFileSync(file)).length, 0);
}

/** @param {import("./hosts.mjs").Task} task */
export async function measureLibrary({ name, rounds }) {
  if (projects.length === 0)
    projects.push(await libraryProject("Fourlane"), await libraryProject("onnxruntime"));
  const [files, peerFiles] = [new Set(), new Set()];
  const pages = {
    time: await projects[0].openPage((file) => files.add(file)),
    peerTime: await projects[1].openPage((file) => peerFiles.add(file)),
  };
  try {
    // The first loads the model, and the second runs code that V8 has optimized.
    for (const page of [...Object.values(pages), ...Object.values(pages)]) await page.perform(name);
    const times = await alternate(
      ["time", "peerTime"],
      rounds,
      async (key) => (await pages[key].perform(name)).milliseconds,
    );
    return { ...times, bytes: gzippedCode(files), peerBytes: gzippedCode(peerFiles) };
  } finally {
    for (const page of Object.values(pages)) await page.close();
  }
}

export async function removeProjects() {
  for (const project of projects.splice(0)) await project.remove();
}

/** @param {import("./time_table.mjs").Result[]} results */
export function libraryTable(results) {
  const rows = results.map(({ name, figures: { time, peerTime, bytes, peerBytes } }) => [
    name,
    ...[time, peerTime].map(durationText),
    factor(peerTime / time),
    ...[bytes, peerBytes].map((count) => `${Math.round(count / 1000).toLocaleString("en-US")} KB`),
  ]);
  return markdownTable(
    ["Case", "Fourlane", "onnxruntime-web", "Speed-up", "Code, gzipped", "With the peer"],
    rows,
  );
}
