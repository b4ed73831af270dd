// The graphs of tests/support/random_graph.h, which the C++ tests also run without rewrites.
import assert from "node:assert/strict";
import { test } from "node:test";
import { init } from "fourlane";
import * as ort from "onnxruntime-web";
import { configureOnnxRuntimeWeb, inOnnxRuntime } from "../models/adapters.mjs";
import { noise } from "../models/inputs.mjs";
import { isLong } from "../support/extent.mjs";
import { Judge, randomGraphs } from "./random_graphs.mjs";

const count = isLong ? 5000 : 200;
configureOnnxRuntimeWeb(ort, 1);

test(`${count} random graphs agree with onnxruntime-web, and on threads to the bit`, async (t) => {
  const builds = [];
  for (const simd of ["simd128", "relaxed"])
    builds.push([await init({ simd, threads: 1 }), await init({ simd, threads: 2 })]);
  const failures = [];
  const judge = new Judge(t);
  for (const [seed, file] of (await randomGraphs(t, count)).entries()) {
    // Its own rewrites fold a Pad into a pooling, which it may then refuse.
    const peer = await inOnnxRuntime(ort, file, { graphOptimizationLevel: "disabled" });
    for (const engines of builds) {
      const models = engines.map((engine) => engine.loadSync(file));
      const feeds = { x: noise(...models[0].inputs[0].shape) };
      try {
        const [alone, together] = models.map((model) => model.run(feeds));
        assert.deepEqual(together, alone);
        await judge.compare(file, feeds, alone, await peer.prepare(feeds).outputs());
      } catch (error) {
        failures.push(`graph ${seed}, ${engines[0].info.simd}: ${error.message}`);
      } finally {
        for (const model of models) model.dispose();
      }
    }
    await peer.dispose();
  }
  assert.deepEqual(failures, []);
  judge.conclude(count);
});
