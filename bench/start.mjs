// Times one start. Nothing that this module imports may import an engine.
import { inFourlane, inOnnxRuntimeWeb } from "../tests/models/adapters.mjs";
import { pause } from "./alternate.mjs";
import { readModelCase } from "./model_cases.mjs";

/** A new page is still being set up, and the last one torn down, when its first script runs. */
const settlingMilliseconds = 200;

/**
 * The milliseconds from the import of a package to its first answer. It needs a fresh host.
 * @param {import("./hosts.mjs").Request} request
 * @param {"Fourlane" | "Other build" | "onnxruntime-web"} contender
 */
export async function timeStart(request, contender) {
  const { bytes, feeds } = await readModelCase(request);
  const build = contender === "Other build" ? `${request.otherBuild}index.js` : "fourlane";
  await pause(settlingMilliseconds);
  const start = performance.now();
  const engine =
    contender === "onnxruntime-web"
      ? await inOnnxRuntimeWeb(await import("onnxruntime-web"), bytes, request.threads)
      : await inFourlane(await import(build), bytes, request);
  await engine.prepare(feeds).run();
  const milliseconds = performance.now() - start;
  await engine.dispose();
  return milliseconds;
}
