import { agree, combinations } from "../cases.mjs";
import { floats, scalar, uniform } from "../tensors.mjs";

const forms = [
  ["real", 1, {}],
  ["real", 1, { onesided: 1 }],
  ["complex", 2, {}],
  ["complex", 2, { inverse: 1 }],
];

// Powers of two, mixed factors, and small and large primes.
for (const { length, form } of combinations({ length: [1, 7, 60, 64, 1009], form: forms })) {
  const [name, parts, attributes] = form;
  // The results are near 1 at every length, but onnxruntime's error grows with it.
  const bound = length ** (attributes.inverse ? 0.5 : -0.5);
  const tolerance = length > 100 ? 1e-3 : 1e-4;
  const x = uniform("float32", [2, length, parts], -bound, bound);
  agree("DFT", `${length} ${name} samples`, { inputs: [x], attributes, tolerance });
}

for (const [name, parts, attributes] of forms) {
  const x = floats(2, 6, 3, parts);
  for (const length of [4, 11]) {
    const inputs = [x, scalar("int64", length), scalar("int64", -3)];
    agree("DFT", `6 ${name} samples made ${length}`, { inputs, attributes });
  }
  agree("DFT", `${name}, along the default axis of opset 17`, {
    opset: 17,
    inputs: [x],
    attributes,
  });
}

for (const { window, onesided } of combinations({ window: [null, floats(10)], onesided: [0, 1] })) {
  agree("STFT", window ? "a window" : "no window", {
    inputs: [floats(2, 31, 1), scalar("int64", 4), window, scalar("int64", 10)],
    attributes: { onesided },
  });
}
