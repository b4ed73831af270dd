// Speech and phonemes from espeak-ng.
import { execFileSync } from "node:child_process";
import { systemProgram } from "../../scripts/lib/system.mjs";

const program = await systemProgram("espeak-ng", "espeak-ng");

/** @param {string} text */
export function speak(text) {
  const wav = execFileSync(program, ["-v", "en-us", "--stdout", text]);
  // espeak-ng writes one channel of 16 bits, after the shortest header that a WAV can have.
  const [rateOffset, headerSize] = [24, 44];
  const length = (wav.length - headerSize) / 2;
  return {
    samples: Float32Array.from({ length }, (_, i) => wav.readInt16LE(headerSize + 2 * i) / 2 ** 15),
    rate: wav.readUInt32LE(rateOffset),
  };
}

/** The IPA of one clause, without its punctuation. @param {string} text @param {string} voice */
export const phonemesOf = (text, voice) =>
  execFileSync(program, ["-v", voice, "-q", "--ipa", text], { encoding: "utf8" }).trim();
