// Puts real models through a graph and toOnnx. They have branches, and int8 weights.
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { modelPath } from "../../scripts/lib/models.mjs";
import { int8Tolerance } from "../models/compare.mjs";
import { noise, sentences } from "../models/inputs.mjs";
import { startEngine } from "../support/engine.mjs";
import { checkRewritten } from "./trained.mjs";

const engine = await startEngine();
after(() => engine.dispose());

const voice = {
  input: noise(1, 512),
  state: noise(2, 1, 128),
  sr: { type: "int64", shape: [], data: BigInt64Array.of(16000n) },
};

for (const [name, feeds, tolerance] of [
  ["silero_vad", voice],
  ["minilm_pytorch", sentences(5, 9)],
  ["minilm_int8", sentences(7), int8Tolerance],
  ["mobilenet_v2", { input: noise(1, 3, 224, 224) }],
]) {
  test(`${name} gives the same after toOnnx`, async (t) => {
    await checkRewritten(t, engine, readFileSync(await modelPath(name)), feeds, tolerance);
  });
}
