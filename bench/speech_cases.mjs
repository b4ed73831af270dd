// The models that speak and listen, with their inputs.
import { floats, integers, noise } from "../tests/models/inputs.mjs";
import { compareSpectrograms } from "./spectrogram.mjs";

/** @typedef {import("./cases.mjs").Case} Case */

/** @param {number[]} ids */
const row = (ids) => integers([1, ids.length], ids);

/** "Children are playing outside in the garden", without the noise that makes each take differ. */
function piperFeeds() {
  const [pad, start, end] = [0, 1, 2];
  const phonemes = [
    32, 96, 120, 74, 24, 17, 88, 59, 26, 3, 51, 122, 88, 3, 28, 24, 120, 18, 74, 74, 44, 3, 14, 100,
    32, 31, 120, 14, 74, 17, 3, 74, 26, 41, 59, 3, 66, 120, 51, 122, 88, 17, 59, 26, 10,
  ];
  const ids = [...[start, ...phonemes].flatMap((id) => [id, pad]), end];
  return {
    input: row(ids),
    input_lengths: integers([1], [ids.length]),
    scales: floats([3], Float32Array.of(0, 1, 0)),
  };
}

/** "Good morning to you". @param {Uint8Array} [voice] A style for each count of phonemes. */
function kokoroFeeds(voice = new Uint8Array()) {
  const phonemes = [
    0, 92, 135, 46, 16, 55, 156, 76, 158, 123, 56, 102, 112, 16, 62, 83, 16, 52, 63, 158, 4, 0,
  ];
  const styleSize = 256;
  const { buffer } = Uint8Array.from(voice);
  const style = new Float32Array(buffer, 4 * styleSize * (phonemes.length - 2), styleSize);
  return {
    input_ids: row(phonemes),
    style: floats([1, styleSize], style),
    speed: floats([1], Float32Array.of(1)),
  };
}

/**
 * @param {string} name
 * @param {string} model
 * @param {number} tolerance The engines differ by about half of it, and another vowel by 0.37.
 * @returns {Omit<Case, "group">}
 */
function kokoroCase(name, model, tolerance) {
  /** @type {Case["comparison"]} */
  const comparison = async () => (actual, expected) =>
    compareSpectrograms(actual.waveform, expected.waveform, tolerance);
  return { name, model, feedsFile: "kokoro_voice", feeds: kokoroFeeds, comparison };
}

/** The ids that ask for English text without timestamps. */
const whisperPrompt = [50258, 50259, 50359, 50363];

/** One token, after eight others and the encoder's 1,500 positions. */
function whisperStepFeeds() {
  /** @type {ReturnType<Case["feeds"]>} */
  const feeds = { decoder_input_ids: row([440]) };
  for (let layer = 0; layer < 4; layer++) {
    for (const part of ["key", "value"]) {
      feeds[`past.${layer}.${part}`] = noise(1, 6, 8, 64);
      feeds[`cross.${layer}.${part}`] = noise(1, 6, 1500, 64);
    }
  }
  return feeds;
}

/** @type {Omit<Case, "group">[]} */
export const speechCases = [
  { name: "Piper, one sentence", model: "piper", feeds: piperFeeds },
  kokoroCase("Kokoro, one sentence", "kokoro", 0.15),
  kokoroCase("Kokoro, one sentence, int8", "kokoro_int8", 0.3),
  {
    name: "Whisper-tiny, the encoder and the prompt",
    model: "whisper_start",
    feeds: () => ({ source: noise(1, 80, 3000), decoder_input_ids: row(whisperPrompt) }),
  },
  { name: "Whisper-tiny, a step of the decoder", model: "whisper_step", feeds: whisperStepFeeds },
];
