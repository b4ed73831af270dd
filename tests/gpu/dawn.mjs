// The GPU of these tests: Dawn, on the driver that the environment names, with its calls counted.
import assert from "node:assert/strict";
import { load } from "fourlane";
import { create, globals } from "webgpu";
import { countCalls } from "../../scripts/lib/gpu_calls.mjs";
import { testedBuild } from "../support/engine.mjs";

/** Dawn stops when this is collected, so a module holds it. Unasked, it hides float16 on NVIDIA. */
export const dawn = create(["enable-dawn-features=vulkan_enable_f16_on_nvidia"]);

export const { GPUBufferUsage, GPUMapMode } = globals;

const calls = countCalls(dawn);
export const { counts } = calls;

/** A device with no optional feature and the default limits, whose calls are counted. */
export async function plainDevice() {
  return (await calls.gpu.requestAdapter()).requestDevice();
}

/** With FOURLANE_GPU=plain, models get neither subgroups nor shader-f16. */
export const gpu = process.env.FOURLANE_GPU === "plain" ? await plainDevice() : calls.gpu;

/** Puts the GPU where a page has it. */
export function installInNavigator() {
  globalThis.navigator ??= {};
  globalThis.navigator.gpu = calls.gpu;
}

export const loadOnGpu = (source, options) =>
  load(source, { ...testedBuild, device: "webgpu", gpu, ...options });

/** Loads a model that goes when the test ends. */
export async function openOnGpu(t, source, options) {
  const model = await loadOnGpu(source, options);
  t.after(() => model.dispose());
  return model;
}

export async function openOnCpu(t, source, options) {
  const model = await load(source, { ...testedBuild, ...options });
  t.after(() => model.dispose());
  return model;
}

/** Returns what `work` gives as `result`, beside the counts of its calls. */
export async function counting(work) {
  calls.reset();
  return { result: await work(), ...counts };
}

/** Returns what `work` gives, which must have used the GPU. */
export async function dispatching(work) {
  const { result, dispatches } = await counting(work);
  assert.ok(dispatches > 0, "the GPU did nothing");
  return result;
}

/** Returns the outputs as `result`, the placement, and the counts of the run's calls. */
export async function runOnGpu({ bytes, feeds }, options) {
  const model = await loadOnGpu(bytes, options);
  try {
    return { ...(await counting(() => model.run(feeds))), placement: model.placement };
  } finally {
    model.dispose();
  }
}

/** The nodes that fall back. Work on token ids and masks belongs on the CPU, and costs no read-back. */
export const fallbacks = (placement) =>
  placement.filter(({ reason }) => !/indices or masks/.test(reason));

/** Returns what `run` gives. It must take one submit and one read-back, and create nothing. */
export async function steadily(run, mostDispatches = Infinity) {
  const { result, dispatches, submits, readbacks, buffers, bindGroups, pipelines } =
    await counting(run);
  assert.ok(dispatches <= mostDispatches, `there were ${dispatches} dispatches`);
  assert.deepEqual(
    { submits, readbacks, buffers, bindGroups, pipelines },
    { submits: 1, readbacks: 1, buffers: 0, bindGroups: 0, pipelines: 0 },
  );
  return result;
}
