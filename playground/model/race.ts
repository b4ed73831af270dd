import { median } from "../../web/tools/timing.mjs";
import { showTimes } from "../bars.ts";
import { byId, say, showPairs } from "../page.ts";
import { type Connection, stopped } from "../remote.ts";
import { agreementText, compare } from "./agreement.ts";
import type { Weights } from "./files.ts";
import type { PeerApi } from "./peer_worker.ts";
import type { Measured, ModelApi } from "./worker.ts";

function speedText(time: number, peerTime: number): string {
  const ratio = Math.max(time, peerTime) / Math.min(time, peerTime);
  if (ratio < 1.05) return "The two are about as fast.";
  return `${time < peerTime ? "Fourlane" : "onnxruntime-web"} is ${ratio.toFixed(1)} times as fast.`;
}

export async function race(
  ours: Connection<ModelApi>,
  theirs: Connection<PeerApi>,
  model: File,
  weights: Weights,
  { feeds, outputs, device }: Measured,
): Promise<void> {
  const expected = await theirs
    .ask((peer) => peer.start(model, weights, feeds))
    .catch((error: Error) => {
      throw error === stopped
        ? error
        : new Error(`the peer, onnxruntime-web, failed: ${error.message}`);
    });
  // In turns, so that both meet the same swings of the machine's speed.
  const [ourTimes, theirTimes] = [[], []] as [number[], number[]];
  for (let round = 0; round < 5; round++) {
    ourTimes.push(...(await ours.ask((api) => api.time(feeds))));
    theirTimes.push(...(await theirs.ask((peer) => peer.time())));
  }
  const [time, peerTime] = [median(ourTimes), median(theirTimes)];
  const onGpu = device !== "cpu";
  say("verdict", speedText(time, peerTime) + (onGpu ? " Only Fourlane ran on the GPU." : ""));
  showTimes("race-chart", [
    [onGpu ? "Fourlane, GPU" : "Fourlane", time],
    [onGpu ? "onnxruntime-web, CPU" : "onnxruntime-web", peerTime],
  ]);
  const comparisons = Object.entries(outputs).map(([name, value]) => ({
    name,
    ...compare(value, expected[name]),
  }));
  say("agreement", agreementText(comparisons));
  showPairs(
    "differences",
    comparisons.map(({ name, text }) => [name, text]),
  );
  byId("raced").hidden = false;
}
