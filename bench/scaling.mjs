// Times a load and a first run at one size and at ten times that, to show that both grow linearly.
import * as fourlane from "fourlane";
import { startFourlane } from "../tests/models/adapters.mjs";
import { loadInOnnxRuntime, readModel } from "../tests/models/engines.mjs";
import { alternate } from "./alternate.mjs";
import { scalingCases } from "./scaling_cases.mjs";

/** @param {import("./hosts.mjs").Request} request */
export async function measureScaling(request) {
  const found = scalingCases.find(({ name }) => name === request.name);
  if (!found) throw new Error(`no scaling case is called "${request.name}"`);
  /** @param {number} scale */
  const workAt = async (scale) => ({
    bytes: found.write?.(scale) ?? (await readModel(request.models[found.model ?? ""])),
    feeds: found.feedsAt(scale),
  });
  const works = { small: await workAt(1), large: await workAt(10) };
  const heaps = { smallHeap: 0, largeHeap: 0 };

  /** @param {"small" | "large"} size */
  async function ours(size) {
    const engine = await startFourlane(fourlane, request);
    const start = performance.now();
    engine.loadSync(works[size].bytes).run(works[size].feeds);
    const milliseconds = performance.now() - start;
    heaps[`${size}Heap`] = engine.info.heapBytes;
    engine.dispose();
    return milliseconds;
  }

  /** @param {"small" | "large"} size */
  async function theirs(size) {
    const start = performance.now();
    const peer = await loadInOnnxRuntime(works[size].bytes, request.threads);
    await peer.prepare(works[size].feeds).run();
    const milliseconds = performance.now() - start;
    await peer.dispose();
    return milliseconds;
  }

  const contenders = {
    small: () => ours("small"),
    large: () => ours("large"),
    peerSmall: () => theirs("small"),
    peerLarge: () => theirs("large"),
  };
  // Until V8 has optimized both engines, the small size would look slow.
  for (const warmUp of [ours, theirs, ours, theirs]) await warmUp("small");
  const names = /** @type {(keyof typeof contenders)[]} */ (Object.keys(contenders));
  return { ...(await alternate(names, request.rounds, (name) => contenders[name]())), ...heaps };
}
