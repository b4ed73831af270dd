import { join } from "node:path";
import { test } from "node:test";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { modelPath } from "../../scripts/lib/models.mjs";
import { noise } from "../models/inputs.mjs";
import { checkedLogits } from "./static_int8.mjs";

const folder = await hubFolders.networks_int8();

for (const network of ["mobilenet_v2", "resnet18"]) {
  for (const form of ["qdq", "qlinear"]) {
    test(`${network} in int8 (${form}) agrees with onnxruntime`, async (t) => {
      const path = join(folder, network, `${form}.onnx`);
      const floatPath = await modelPath(network);
      for (const batch of [1, 2]) {
        await checkedLogits(t, { path, floatPath, feeds: { input: noise(batch, 3, 224, 224) } });
      }
    });
  }
}
