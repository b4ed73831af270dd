import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import { modelPath } from "../../scripts/lib/models.mjs";
import { audioFrame, printedText, sentences, speech } from "../models/inputs.mjs";
import { isLong } from "../support/extent.mjs";

const trials = {
  silero_vad: [audioFrame(speech(576, 16000), 16000), 5000],
  ocr_detection: [{ x: printedText(1, 32, 32) }, 2500],
  ocr_recognition: [{ x: printedText(1, 48, 16) }, 1500],
  minilm_int8: [sentences(4), 1000],
};

for (const [name, [feeds, all]] of Object.entries(trials)) {
  const count = isLong ? all : all / 25;
  test(`each of ${count} damaged copies of ${name} gives a result or a FourlaneError`, async (t) => {
    const workerData = { path: await modelPath(name), feeds, count };
    const worker = new Worker(new URL("damage_worker.mjs", import.meta.url), { workerData });
    const watchdog = setTimeout(() => worker.terminate(), 120_000);
    const outcomes = {};
    let done = 0;
    worker.on("message", (outcome) => {
      outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
      done++;
      watchdog.refresh();
    });
    const [code] = await once(worker, "exit")
      .catch((cause) => assert.fail(`copy ${done}: ${cause.stack}`))
      .finally(() => clearTimeout(watchdog));
    assert.deepEqual([done, code], [count, 0], `copy ${done} hangs`);
    assert.ok(outcomes.badModel > 0 && outcomes["a result"] > 0);
    t.diagnostic(JSON.stringify(outcomes));
  });
}
