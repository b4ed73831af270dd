// Tests that one node gives the same in Fourlane as in onnxruntime-web.
// One process runs all the cases, since onnxruntime takes longer to start than a file of them.
import { test } from "node:test";
import { loadInOnnxRuntime, outputsIn } from "../models/engines.mjs";
import { startEngine } from "../support/engine.mjs";
import { peerCases } from "./cases.mjs";

const engine = await startEngine();

const runInPeer = ({ bytes, feeds }) => outputsIn(loadInOnnxRuntime, bytes, feeds);

function runInFourlane({ bytes, feeds }) {
  const model = engine.loadSync(bytes);
  const outputs = model.run(feeds);
  model.dispose();
  return outputs;
}

for (const { title, check } of await peerCases())
  test(title, () => check(runInPeer, runInFourlane));
