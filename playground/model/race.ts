import type { PlainTensor } from "fourlane";
import { typeText } from "../../web/tools/format.ts";
import { median } from "../../web/tools/timing.mjs";
import { valuesOf } from "../../web/tools/values.ts";
import { drawTimes } from "../charts.ts";
import { byId, say, showPairs } from "../page.ts";
import { type Connection, stopped } from "../remote.ts";
import { fileFor, type ModelFiles } from "./files.ts";
import type { PeerApi } from "./peer_worker.ts";
import type { Measured, ModelApi } from "./worker.ts";

/** The largest difference, as a share of the range of onnxruntime's result. */
function difference(ours: PlainTensor, theirs: PlainTensor | undefined): string {
  if (!theirs || typeText(ours) !== typeText(theirs))
    return `onnxruntime-web gives ${theirs ? typeText(theirs) : "none"}`;
  const [a, b] = [valuesOf(ours), valuesOf(theirs)];
  let [low, high, worst] = [Infinity, -Infinity, 0];
  for (let i = 0; i < b.length; i++) {
    const [x, y] = [Number(a[i]), Number(b[i])];
    if (Number.isFinite(y)) [low, high] = [Math.min(low, y), Math.max(high, y)];
    if (!Object.is(x, y)) worst = Math.max(worst, Math.abs(x - y));
  }
  if (worst === 0) return "the same";
  if (!Number.isFinite(worst)) return "differs in NaN or infinity";
  if (high === low) return `differs by ${worst.toExponential(1)}`;
  return `differs by ${(worst / (high - low)).toExponential(1)} of its range`;
}

export async function race(
  ours: Connection<ModelApi>,
  theirs: Connection<PeerApi>,
  files: ModelFiles,
  externalData: string[],
  { feeds, outputs, device }: Measured,
): Promise<void> {
  const weights = externalData.map((path) => ({ path, data: fileFor(path, files) as File }));
  const expected = await theirs
    .ask((peer) => peer.start(files.model, weights, feeds))
    .catch((error: Error) => {
      throw error === stopped
        ? error
        : new Error(`the peer, onnxruntime-web, failed: ${error.message}`);
    });
  // In turns, so that both meet the same swings of the machine's speed.
  const [ourTimes, theirTimes] = [[], []] as [number[][], number[][]];
  for (let round = 0; round < 5; round++) {
    ourTimes.push(await ours.ask((api) => api.time(feeds)));
    theirTimes.push(await theirs.ask((peer) => peer.time()));
  }
  const [time, peerTime] = [median(ourTimes.flat()), median(theirTimes.flat())];
  const ratio = Math.max(time, peerTime) / Math.min(time, peerTime);
  say(
    "verdict",
    Number.isFinite(ratio)
      ? `${time <= peerTime ? "Fourlane" : "onnxruntime-web"} is ${ratio.toFixed(1)} times as fast.${device === "cpu" ? "" : " Only Fourlane ran on the GPU."}`
      : "A run is too short for this page's clock.",
  );
  byId("raced").hidden = false;
  drawTimes("race-chart", [
    { label: device === "cpu" ? "Fourlane" : "Fourlane, GPU", milliseconds: time },
    {
      label: device === "cpu" ? "onnxruntime-web" : "onnxruntime-web, CPU",
      milliseconds: peerTime,
      isPeer: true,
    },
  ]);
  showPairs(
    "differences",
    Object.entries(outputs).map(([name, tensor]) => [name, difference(tensor, expected[name])]),
  );
}
