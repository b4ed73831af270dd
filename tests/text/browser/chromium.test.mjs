import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launchChromium } from "../../../scripts/lib/browser.mjs";
import { bytesOf, modelFolder, startToken, transformer } from "../../support/language_models.mjs";
import { plainlyGenerated } from "../helpers.mjs";
import { chatInPage } from "./visit.mjs";

const browser = await launchChromium({ hasGpu: true });
after(() => browser.close());

// The second answer has no end, so the third comes only if the model has really stopped.
const endless = transformer({ contextLength: 10 ** 7 });
const turns = [
  { content: "Hello", maxTokens: 6 },
  { content: "Go on", abortsAfter: 3 },
  { content: "Why?", maxTokens: 6 },
];

for (const [place, options] of Object.entries({
  "its own worker": {},
  "its own worker, on two threads": { threads: 2 },
  "its own worker, on the GPU": { device: "webgpu", precision: "default" },
  "the page's thread": { worker: false },
})) {
  test(`a chat in ${place} streams, stops when asked, and goes on`, async (t) => {
    const request = { options: { threads: 1, ...options }, turns };
    const { error, device, answers, files } = await chatInPage(
      t,
      browser,
      modelFolder(t, endless),
      request,
    );
    assert.deepEqual([error, device], [undefined, options.device ?? "cpu"]);
    assert.deepEqual(
      answers.map(({ code, stats }) => [code, stats.finishReason, stats.reusedTokens > 0]),
      [
        [undefined, "length", false],
        ["aborted", "aborted", true],
        [undefined, "length", true],
      ],
    );
    let text = "";
    for (const [i, { pieces }] of answers.entries()) {
      text += `user: ${turns[i].content}\nassistant: `;
      const expected = await plainlyGenerated(
        [startToken, ...bytesOf(text)],
        turns[i].maxTokens ?? 3,
      );
      assert.deepEqual(pieces.slice(0, expected.length), [...String.fromCharCode(...expected)]);
      text += `${pieces.join("")}\n`;
    }
    assert.equal(files.includes("text_host.js"), options.worker !== false);
    assert.equal(files.includes("gpu.js"), device === "webgpu");
  });
}
