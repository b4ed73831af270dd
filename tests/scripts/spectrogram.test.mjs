import assert from "node:assert/strict";
import { test } from "node:test";
import { compareSpectrograms } from "../../bench/spectrogram.mjs";
import { floats } from "../models/inputs.mjs";

function tone({ pitch = 0.3, phase = 0, volume = 1, length = 1024 } = {}) {
  const samples = Float32Array.from({ length }, (_, i) => volume * Math.sin(pitch * i + phase));
  return floats([1, length], samples);
}

test("spectrograms agree whatever the phase, and after a short shift", () => {
  assert.ok(compareSpectrograms(tone({ length: 1624 }), tone(), 0.3) < 0.01);
  assert.ok(compareSpectrograms(tone({ phase: 2 }), tone(), 0.3) < 0.01);
});

test("another pitch, volume or length fails, as do NaN and a silent reference", () => {
  for (const change of [{ pitch: 0.33 }, { volume: 0.6 }, { volume: NaN }, { length: 2200 }])
    assert.throws(() => compareSpectrograms(tone(change), tone(), 0.3));
  assert.throws(() => compareSpectrograms(tone({ volume: 0 }), tone({ volume: 0 }), 0.3));
});
