import { InferenceSession, load } from "fourlane";
import { load as loadInWorker } from "fourlane/worker";
import { startEngine, testedBuild } from "./engine.mjs";

const engine = await startEngine();

/** Each way to load a model from any source. */
export const loaders = {
  load: (source, options) => load(source, { ...testedBuild, ...options }),
  "engine.load": (source, options) => engine.load(source, options),
  "InferenceSession.create": (source, options) => InferenceSession.create(source, options),
  "the worker's load": (source, options) => loadInWorker(source, { ...testedBuild, ...options }),
};
