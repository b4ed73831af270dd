// What files.test.mjs does in the page.
import { load } from "../../dist/index.js";
import { load as loadInWorker } from "../../dist/worker.js";

const loaders = {
  load: (url, options) => load(url, options),
  worker: (url, options) => loadInWorker(url, options),
  "worker, from a response": async (url, options) => loadInWorker(await fetch(url), options),
};

let model;

/** Returns each report of progress. */
export async function open(loader, url) {
  const reports = [];
  const onProgress = (progress) => reports.push(progress);
  model?.dispose();
  model = await loaders[loader](url, { threads: 1, maxLoopIterations: Infinity, onProgress });
  return reports;
}

export async function versions() {
  return [...(await model.run({ iterations: 1 })).y.data.subarray(0, 2)];
}

export async function endWorker() {
  const signal = AbortSignal.timeout(1);
  return model.run({ iterations: 2n ** 62n }, { signal }).catch(({ code }) => code);
}

/** Writes a file to the page's own disk, and returns it as it is now. */
export async function writeFile(name, bytes) {
  const folder = await navigator.storage.getDirectory();
  const handle = await folder.getFileHandle(name, { create: true });
  await new Blob([Uint8Array.from(bytes)]).stream().pipeTo(await handle.createWritable());
  return handle.getFile();
}

export async function openFiles(graph, weights) {
  const externalData = { "w.bin": await writeFile("w.bin", weights) };
  model = await loadInWorker(await writeFile("m.onnx", graph), {
    threads: 1,
    maxLoopIterations: Infinity,
    externalData,
  });
}

/** Whether a worker that reads a large blob in pieces gets each of its numbers right. */
export async function readsInPieces(graph, count) {
  const counting = new Float32Array(count).map((_, i) => i);
  const externalData = { "w.bin": new Blob([counting]) };
  model = await loadInWorker(Uint8Array.from(graph), { threads: 1, externalData });
  const { y } = await model.run({ iterations: 1 });
  return counting.every((number, i) => y.data[i + 1] === number);
}

/** Loads a large file that has changed since it was picked. */
export async function openStaleFile() {
  const stale = await writeFile("stale.onnx", new Uint8Array(5e6));
  await writeFile("stale.onnx", [1]);
  return loadInWorker(stale, { threads: 1 }).catch(({ code, message }) => `${code}: ${message}`);
}
