// The graphs of tests/support/random_graph.h, which the C++ tests also run without rewrites.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { init } from "fourlane";
import * as ort from "onnxruntime-web";
import { capture } from "../../scripts/lib/process.mjs";
import { configureOnnxRuntimeWeb, inOnnxRuntime } from "../models/adapters.mjs";
import { compareOutputs, rangeOf } from "../models/compare.mjs";
import { noise } from "../models/inputs.mjs";
import { temporaryFolder } from "../support/files.mjs";
import { isLong } from "./extent.mjs";
import { assertWithinRounding, float64Reference } from "./float64_reference.mjs";

const count = isLong ? 5000 : 200;
configureOnnxRuntimeWeb(ort, 1);

/**
 * A graph can flatten its values, which stay near 1, until a share of their range is less than
 * rounding. Then the peer is no better than Fourlane, so the output is judged against float64.
 */
const leastRange = 0.01;

test(`${count} random graphs agree with onnxruntime-web, and on threads to the bit`, async (t) => {
  const folder = temporaryFolder(t);
  await capture([process.env.FOURLANE_WRITE_GRAPHS, folder, `${count}`]);
  const builds = [];
  for (const simd of ["simd128", "relaxed"])
    builds.push([await init({ simd, threads: 1 }), await init({ simd, threads: 2 })]);
  const failures = [];
  const flat = new Set();
  let worst = 0;
  for (let seed = 0; seed < count; seed++) {
    const file = readFileSync(join(folder, `${seed}.onnx`));
    // Its own rewrites fold a Pad into a pooling, which it may then refuse.
    const peer = await inOnnxRuntime(ort, file, { graphOptimizationLevel: "disabled" });
    let inFloat64;
    for (const engines of builds) {
      const models = engines.map((engine) => engine.loadSync(file));
      const feeds = { x: noise(...models[0].inputs[0].shape) };
      try {
        const [alone, together] = models.map((model) => model.run(feeds));
        assert.deepEqual(together, alone);
        for (const [name, y] of Object.entries(await peer.prepare(feeds).outputs())) {
          if (rangeOf(y) >= leastRange) {
            worst = Math.max(worst, compareOutputs({ y: alone[name] }, { y }, 1e-4));
          } else {
            flat.add(seed);
            inFloat64 ??= await float64Reference(t, file, feeds);
            assertWithinRounding(alone[name], inFloat64[name]);
          }
        }
      } catch (error) {
        failures.push(`graph ${seed}, ${engines[0].info.simd}: ${error.message}`);
      } finally {
        for (const model of models) model.dispose();
      }
    }
    await peer.dispose();
  }
  assert.deepEqual(failures, []);
  assert.ok(flat.size < count / 20, "too many graphs show nothing");
  t.diagnostic(`largest error: ${worst.toExponential(1)} of the range; ${flat.size} are flat`);
});
