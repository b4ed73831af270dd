// Reads the size of each engine's wasm memory. That never shrinks, so its size is its peak.
import * as fourlane from "fourlane";
import { startFourlane } from "../tests/models/adapters.mjs";
import { loadInOnnxRuntime } from "../tests/models/engines.mjs";
import { laterRuns } from "./memory_table.mjs";
import { readModelCase } from "./model_cases.mjs";

/**
 * @typedef {import("../tests/models/engines.mjs").Tensors} Tensors
 * @typedef {import("./hosts.mjs").Request} Request
 */

const firstRuns = 2;

/** @param {number} count @param {() => unknown} run */
async function repeat(count, run) {
  for (let i = 0; i < count; i++) await run();
}

/** @param {Uint8Array} bytes @param {Tensors} feeds @param {Request} request */
async function fourlaneMemory(bytes, feeds, request) {
  const engine = await startFourlane(fourlane, request);
  try {
    const model = engine.loadSync(bytes);
    await repeat(firstRuns, () => model.run(feeds));
    const heap = engine.info.heapBytes;
    await repeat(laterRuns, () => model.run(feeds));
    const growth = engine.info.heapBytes - heap;
    // Last, since a profile may need memory of its own.
    const { weightBytes, activationBytes } = model.profile(feeds);
    return { heap, growth, weights: weightBytes, activations: activationBytes };
  } finally {
    engine.dispose();
  }
}

/**
 * Returns the result of `work`, and the wasm memories that JavaScript made meanwhile.
 * @template Result
 * @param {() => Promise<Result>} work
 */
async function watchingMemories(work) {
  const { Memory } = WebAssembly;
  /** @type {WebAssembly.Memory[]} */
  const memories = [];
  WebAssembly.Memory = class extends Memory {
    /** @param {WebAssembly.MemoryDescriptor} descriptor */
    constructor(descriptor) {
      super(descriptor);
      memories.push(this);
    }
  };
  try {
    return { result: await work(), memories };
  } finally {
    WebAssembly.Memory = Memory;
  }
}

/**
 * onnxruntime-web does not expose its memory, but makes it in JavaScript for its first session.
 * @param {Uint8Array} bytes
 * @param {Tensors} feeds
 * @param {Request} request
 */
async function onnxRuntimeHeap(bytes, feeds, { threads }) {
  const { result, memories } = await watchingMemories(() => loadInOnnxRuntime(bytes, threads));
  try {
    if (memories.length !== 1) throw new Error(`onnxruntime-web made ${memories.length} memories`);
    await repeat(firstRuns, result.prepare(feeds).run);
    return memories[0].buffer.byteLength;
  } finally {
    await result.dispose();
  }
}

/**
 * Returns sizes in bytes. It needs a fresh host.
 * @param {Request} request
 */
export async function measureMemory(request) {
  const { bytes, feeds } = await readModelCase(request);
  return {
    file: bytes.length,
    ...(await fourlaneMemory(bytes, feeds, request)),
    peerHeap: await onnxRuntimeHeap(bytes, feeds, request),
  };
}
