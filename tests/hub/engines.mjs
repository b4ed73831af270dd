// Fourlane and onnxruntime-web behind one interface: `open(path)` gives `{ inputs, run, dispose }`.
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename } from "node:path";
import { init } from "fourlane";
import * as ort from "onnxruntime-web";
// Puts onnxruntime-web on one thread, with its local files.
import "../models/engines.mjs";

// Only the suite `gpu-hub` sets this.
const dawn = process.env.FOURLANE_GPU && (await import("../gpu/dawn.mjs"));

async function openOnGpu(path, options) {
  const model = await dawn.loadOnGpu(path, options);
  return {
    inputs: model.inputs,
    run: (feeds) => dawn.dispatching(() => model.run(feeds)),
    stateful: (states) => model.stateful(states),
    dispose: () => model.dispose(),
  };
}

/** These are common models, so the lite engine must run them unless `options` says otherwise. */
export async function openInFourlane(path, options) {
  const settings = { engine: "lite", simd: process.env.FOURLANE_SIMD, ...options };
  if (dawn) return openOnGpu(path, settings);
  const engine = await init(settings);
  const model = await engine.load(path, { precision: options?.precision });
  return {
    inputs: model.inputs,
    run: async (feeds) => model.run(feeds),
    stateful: (states) => model.stateful(states),
    dispose: () => engine.dispose(),
  };
}

const mapValues = (record, convert) =>
  Object.fromEntries(Object.entries(record).map(([name, value]) => [name, convert(value)]));

export async function openInOnnxRuntime(path) {
  const weights = `${path}.data`;
  const session = await ort.InferenceSession.create(await readFile(path), {
    executionProviders: ["wasm"],
    logSeverityLevel: 3,
    externalData: existsSync(weights)
      ? [{ path: basename(weights), data: await readFile(weights) }]
      : [],
  });
  const toOrt = ({ type, data, shape }) => new ort.Tensor(type, data, shape);
  const fromOrt = ({ type, dims, data }) => ({ type, shape: [...dims], data });
  return {
    inputs: session.inputMetadata,
    run: async (feeds) => mapValues(await session.run(mapValues(feeds, toOrt)), fromOrt),
    dispose: () => session.release(),
  };
}

/** Returns what `use` makes of the model, which is then disposed. */
export async function withModel(open, path, use) {
  const model = await open(path);
  try {
    return await use(model);
  } finally {
    await model.dispose();
  }
}
