// sentencex finds the ends of sentences. This file decides which line breaks it gets to see.
import init, { segment } from "sentencex-wasm";
import wasm from "sentencex-wasm/sentencex_wasm_bg.wasm?url";

/** A bullet, an item's number, or the marks of a heading in Markdown. */
const marker = /^(?:[-*+•‣◦–]|#{1,6}|\(?\d{1,2}[.)]|\(?[a-z]\))\s+/;
/** These scripts have wide characters, and no spaces between words. */
const wide = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}！，：；？]/gu;

const widthOf = (text: string): number => text.length + (text.match(wide)?.length ?? 0);

/** Joins the lines of wrapped prose, and leaves headings and the items of a list apart. */
function unwrapped(paragraph: string): string[] {
  const lines = paragraph.split("\n").map((line) => line.trim());
  const isProse = /\p{Sentence_Terminal}(?![a-z\d])/u.test(paragraph);
  const margin = lines.reduce((widest, line) => Math.max(widest, widthOf(line)), 30);

  function runsOn(line: string, next: string): boolean {
    if (marker.test(next) || line.startsWith("#")) return false;
    if (/[,\p{Sentence_Terminal}]$/u.test(line)) return true;
    const signs = [isProse, widthOf(line) > 0.6 * margin, /^\p{Ll}/u.test(next)];
    return signs.filter(Boolean).length >= 2;
  }

  const joined = lines.map((line, i) => {
    const next = lines[i + 1] ?? "";
    if (!runsOn(line, next)) return `${line}\n`;
    const isUnspaced = /\p{L}-$/u.test(line) || widthOf(line.slice(-1) + next.charAt(0)) === 4;
    return isUnspaced ? line : `${line} `;
  });
  return joined.join("").split("\n");
}

/** Call it before `sentencesOf`. */
export const startSplitter = (): Promise<unknown> => init({ module_or_path: wasm });

/** Each sentence once, on one line. The abbreviations are English ones, as the model is. */
export function sentencesOf(text: string): string[] {
  const sentences = text
    .split(/\n\s*\n/)
    .flatMap(unwrapped)
    .flatMap((block): string[] => segment("en", block.replace(marker, "").replace(/\s+/g, " ")))
    .map((sentence) => sentence.trim());
  return [...new Set(sentences)].filter((sentence) => /[\p{L}\p{N}]/u.test(sentence));
}
