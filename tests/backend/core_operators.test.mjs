import assert from "node:assert/strict";
import { basename, join } from "node:path";
import { test } from "node:test";
import { assertClose, startEngine } from "../support/engine.mjs";
import { coreCases, readTensor } from "./cases.mjs";

const engine = await startEngine();
const cases = await coreCases();

test("all 69 cases are there", () => assert.equal(cases.length, 69));

for (const folder of cases) {
  test(basename(folder), async () => {
    const model = await engine.load(join(folder, "model.onnx"));
    const stored = (kind, i) => readTensor(join(folder, "test_data_set_0", `${kind}_${i}.pb`));
    const results = model.run(
      Object.fromEntries(model.inputs.map(({ name }, i) => [name, stored("input", i)])),
    );
    for (const [i, { name }] of model.outputs.entries()) {
      const { type, shape, data } = stored("output", i);
      assert.deepEqual([results[name].type, results[name].shape], [type, shape]);
      assertClose(results[name].data, data, 1e-3, 1e-7);
    }
    model.dispose();
  });
}
