// Races one model in the native build and in onnxruntime-node.
import { requireOnnxRuntime } from "../scripts/lib/peers.mjs";
import { inOnnxRuntime } from "../tests/models/adapters.mjs";
import { median, timeRuns } from "../web/tools/timing.mjs";
import { alternate, letWorkersSleep } from "./alternate.mjs";
import { prepareHarness } from "./harness.mjs";
import { readModelCase } from "./model_cases.mjs";

/** Longer than a round in wasm, since each of ours starts a process and loads the model. */
const round = { milliseconds: 100, leastRuns: 3 };

const warmUpRuns = 10;

/**
 * As the harness times: the median of `runs` runs after a first.
 * @param {() => unknown} run
 * @param {number} runs
 */
async function medianTime(run, runs) {
  await run();
  return median(await timeRuns(run, { runs }));
}

/**
 * Returns milliseconds by contender, having checked that they agree.
 * @param {import("./hosts.mjs").Request & { harness: string, peerFolder: string }} request
 */
export async function measureSpeed(request) {
  const { threads, rounds } = request;
  const { location, bytes, feeds } = await readModelCase(request);
  const options = { executionProviders: ["cpu"], intraOpNumThreads: threads };
  const peer = await inOnnxRuntime(requireOnnxRuntime(request.peerFolder), bytes, options);
  const { run, outputs } = peer.prepare(feeds);
  const ours = await prepareHarness(request.harness, location, feeds, await outputs());
  try {
    const estimate = await medianTime(run, warmUpRuns);
    const runs = Math.max(round.leastRuns, Math.ceil(round.milliseconds / estimate));
    return await alternate(["Fourlane", "onnxruntime-node"], rounds, async (contender) => {
      if (threads > 1) await letWorkersSleep();
      return contender === "Fourlane" ? ours.time(runs, threads) : medianTime(run, runs);
    });
  } finally {
    await ours.dispose();
    await peer.dispose();
  }
}
