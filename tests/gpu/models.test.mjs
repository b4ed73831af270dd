// The models of tests/models. The GPU is held to the CPU as the CPU is to onnxruntime-web.
import assert from "node:assert/strict";
import { test } from "node:test";
import { modelNames, modelPaths } from "../../scripts/lib/models.mjs";
import { loadInFourlane } from "../models/engines.mjs";
import { compareEngines, floatModelOf } from "../models/parity.mjs";
import { isLong } from "../support/extent.mjs";
import { dispatching, fallbacks, loadOnGpu, steadily } from "./dawn.mjs";

/** 10% fewer than onnxruntime-web 1.31.1 needs. These must also run steadily on the GPU alone. */
const mostDispatches = { mobilenet_v2: 59, resnet18: 36, minilm: 144, minilm_int8: 207 };

async function loadChecked(name, bytes) {
  const model = await loadOnGpu(bytes);
  let isFirst = true;
  async function outputs(feeds) {
    const result = await dispatching(() => model.run(feeds));
    if (name in mostDispatches && isFirst) {
      const again = await steadily(() => model.run(feeds), mostDispatches[name]);
      assert.deepEqual(again, result);
      assert.deepEqual(fallbacks(model.placement), []);
    }
    isFirst = false;
    return result;
  }
  return {
    prepare: (feeds) => ({ outputs: () => outputs(feeds) }),
    dispose: () => model.dispose(),
  };
}

for (const name of isLong ? modelNames : ["mobilenet_v2", "minilm", "minilm_int8"]) {
  test(`${name} agrees with the CPU`, async (t) => {
    const paths = await modelPaths([name, floatModelOf[name] ?? name]);
    const loaders = { tested: (bytes) => loadChecked(name, bytes), reference: loadInFourlane };
    t.diagnostic(await compareEngines(name, paths, loaders, isLong ? Infinity : 1));
  });
}
