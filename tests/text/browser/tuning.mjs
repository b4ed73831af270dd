// What tuning.test.mjs does with one generator.
import { clearCache, loadGenerator } from "../../../dist/text.js";

let chat;

window.scenarios = {
  async open(options) {
    chat?.dispose();
    chat = await loadGenerator("/model", options);
  },
  fineTune: (examples, options) =>
    chat.fineTune(examples, options).then(
      ({ steps }) => ({ steps }),
      ({ code, message, adapter }) => ({ code, message, hasAdapter: adapter !== undefined }),
    ),
  async ask(examples) {
    const answers = [];
    for (const { prompt: content } of examples) {
      let answer = "";
      for await (const piece of chat.generate([{ role: "user", content }], { maxTokens: 8 }))
        answer += piece;
      answers.push(answer);
    }
    return { answers, device: chat.device, hasAdapter: chat.hasAdapter };
  },
  forget: () => chat.setAdapter(null),
  /** As a site's service worker often does. */
  async clearCaches() {
    await clearCache();
    for (const name of await caches.keys()) await caches.delete(name);
  },
};
