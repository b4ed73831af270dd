// The page of proxy.mjs.
import { pause } from "./alternate.mjs";

/** A new page is still being set up, and the last one torn down, when its first script runs. */
const settlingMilliseconds = 500;
const runs = 3;

/** The longest wait between two ticks of a timer, while `work` lasts. @param {() => Promise<void>} work */
async function longestStall(work) {
  let [longest, last] = [0, performance.now()];
  function tick() {
    const now = performance.now();
    [longest, last] = [Math.max(longest, now - last), now];
  }
  const timer = setInterval(tick, 1);
  await work();
  tick();
  clearInterval(timer);
  return longest;
}

/** @param {{ script: string, proxy: boolean, threads: number, fromBytes: boolean }} request */
export async function longestStalls({ script, proxy, threads, fromBytes }) {
  const { env, InferenceSession, Tensor } = await import(script);
  Object.assign(env.wasm, { proxy, numThreads: threads });
  const url = new URL("/model.onnx", location.href).href;
  const source = fromBytes ? new Uint8Array(await (await fetch(url)).arrayBuffer()) : url;
  await pause(settlingMilliseconds);
  /** @type {import("onnxruntime-web").InferenceSession} */
  let session;
  const loading = await longestStall(async () => {
    session = await InferenceSession.create(source);
  });
  const running = await longestStall(async () => {
    for (let run = 0; run < runs; run++) {
      const pixels = new Tensor(new Float32Array(3 * 224 * 224).fill(0.5), [1, 3, 224, 224]);
      await session.run({ [session.inputNames[0]]: pixels });
      // Without a proxy, runs in a row would count as one stall.
      await pause(10);
    }
  });
  return { loading, running };
}
