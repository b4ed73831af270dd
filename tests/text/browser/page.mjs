// Holds a chat, and shows each piece. A script of the page's own, so that its policy applies.
import { loadGenerator } from "../../../dist/text.js";

/** Returns a function that gives the longest time so far between the ticks of a fast timer. */
function watchForStalls() {
  let [last, longest] = [performance.now(), 0];
  function tick() {
    const now = performance.now();
    longest = Math.max(longest, now - last);
    last = now;
    return longest;
  }
  setInterval(tick, 4);
  return tick;
}

/** With `abortsAfter`, a timer stops it once that many pieces have come. */
async function answer(chat, messages, { abortsAfter, ...options }) {
  const controller = new AbortController();
  const generation = chat.generate(messages, { ...options, signal: controller.signal });
  const pieces = [];
  let code;
  try {
    for await (const piece of generation) {
      document.querySelector("p").append(piece);
      if (pieces.push(piece) === abortsAfter) setTimeout(() => controller.abort());
    }
  } catch (error) {
    code = error.code ?? String(error);
  }
  return { pieces, code, tokens: generation.tokens, stats: generation.stats };
}

async function holdChat({ options, turns }) {
  const longestStall = watchForStalls();
  const chat = await loadGenerator("/model", options);
  const messages = [];
  const answers = [];
  for (const { content, ...settings } of turns) {
    messages.push({ role: "user", content });
    answers.push(await answer(chat, messages, settings));
    messages.push({ role: "assistant", content: answers.at(-1).pieces.join("") });
  }
  chat.dispose();
  return { device: chat.device, answers, longestStall: longestStall() };
}

const request = JSON.parse(decodeURIComponent(location.hash.slice(1)));
const result = await holdChat(request).catch(({ code, message }) => ({ error: { code, message } }));
console.log(JSON.stringify(result));
