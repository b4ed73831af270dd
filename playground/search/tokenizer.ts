// Gets the model's tokenizer, and keeps it for the next visit as `load` keeps the model.
import { Tokenizer } from "@huggingface/tokenizers";
import { quoted } from "../../web/base/messages.ts";

/** A page that is not served securely has no cache, nor may a private window. */
const opening = globalThis.caches?.open("fourlane-playground").catch(() => undefined);

function tokenizerOf(text: string, url: string): Tokenizer {
  try {
    // This model's file has all of its settings.
    return new Tokenizer(JSON.parse(text), {});
  } catch {
    const answer = /^\s*</.test(text) ? "an HTML page" : quoted(text.slice(0, 60));
    throw new Error(`could not read ${url}: ${answer} came in its place`);
  }
}

/** The file is kept only once it has made a tokenizer, so a wrong answer never is. */
export async function loadTokenizer(url: string): Promise<Tokenizer> {
  const cache = await opening;
  try {
    const kept = await cache?.match(url);
    if (kept) return tokenizerOf(await kept.text(), url);
  } catch {
    await cache?.delete(url);
  }
  const unreachable = (): never => {
    throw new Error(`could not read ${url}. Check your connection`);
  };
  // The browser's own cache may hold a wrong answer too.
  const response = await fetch(url, { cache: "no-store" }).catch(unreachable);
  if (!response.ok) throw new Error(`could not read ${url}: status ${response.status}`);
  const text = await response.text().catch(unreachable);
  const tokenizer = tokenizerOf(text, url);
  // A full disk costs only another download.
  await cache?.put(url, new Response(text)).catch(() => {});
  return tokenizer;
}
