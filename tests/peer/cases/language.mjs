// onnxruntime's operators for the layers of newer language models, and for decoding.
import { agree as agreeOn } from "../cases.mjs";
import { floats, scalar, tensor, uniform } from "../tensors.mjs";

const agree = (op, ...rest) => agreeOn(`com.microsoft.${op}`, ...rest);
const twoFloats = ["float32", "float32"];
const epsilon = { float: 0.01 };

agree("GatedAdd", "tokens", { inputs: [floats(2, 3, 8), floats(2, 3, 8), floats(2, 3, 1)] });
for (const attributes of [{}, { activation: "sigmoid", epsilon }, { activation: "swish" }]) {
  agree("GatedRMSNorm", "two heads", {
    inputs: [floats(2, 3, 8), floats(4), floats(2, 3, 8)],
    attributes,
  });
}
agree("LinearAttentionGate", "the decay", { inputs: [floats(2, 3, 4), floats(4), floats(4)] });
agree("LinearAttentionGate", "both gates", {
  inputs: [uniform("float32", [2, 3, 4], -30, 30), floats(4), floats(4), floats(2, 3, 4)],
  outputs: twoFloats,
});
agree("ScaledSiLU", "by an attribute", {
  inputs: [floats(9)],
  attributes: { alpha: { float: 3 } },
});
agree("ScaledSiLU", "by an input", {
  inputs: [floats(9), scalar("float32", -2)],
  attributes: { alpha: { float: 3 } },
});

const engram = [
  floats(2, 3, 2, 5),
  floats(2, 3, 2, 5),
  floats(2, 3, 5),
  floats(2, 5),
  floats(2, 5),
];
agree("EngramGate", "the gated value", { inputs: engram });
agree("EngramGate", "and its normalization", {
  inputs: [...engram, floats(2, 5)],
  attributes: { epsilon },
  outputs: twoFloats,
});

for (const [shape, layout] of [
  [[2, 3, 4, 5], {}],
  [[2, 3, 20], { num_branches: 4 }],
]) {
  for (const scale of [[], [floats(5)], [floats(20)], [floats(4, 5)]]) {
    agree("BranchwiseRMSNorm", `a scale of [${scale[0]?.shape ?? ""}]`, {
      inputs: [floats(...shape), ...scale],
      attributes: { ...layout, epsilon },
    });
  }
  for (const factors of [floats(2, 3, 4), floats(2, 3, 4, 1), floats(2, 3, 4, 5)]) {
    agree("HyperConnectionPreMix", `factors of [${factors.shape}]`, {
      inputs: [floats(...shape), factors],
      attributes: { ...layout, reduction_scale: { float: 0.25 } },
    });
    for (const matrix of [[], [floats(2, 3, 4, 4)]]) {
      agree("HyperConnectionPostMix", `factors of [${factors.shape}], ${matrix.length} matrix`, {
        inputs: [floats(...shape), floats(2, 3, 5), factors, ...matrix],
        attributes: layout,
      });
    }
  }
}

for (const ngram_size of [1, 2, 3, 12, 13, 14]) {
  agree("NGramRepeatBlock", "twelve tokens", {
    inputs: [uniform("int64", [4, 12], 0, 3), floats(4, 5)],
    attributes: { ngram_size },
  });
}

const ties = uniform("int32", [6, 8], 0, 2);
for (const costs of [
  floats(5, 9),
  floats(1, 9, 4),
  floats(1, 3),
  tensor("float32", ties.data, ties.shape),
])
  agree("DynamicTimeWarping", `[${costs.shape}]`, { inputs: [costs], outputs: ["int32"] });
