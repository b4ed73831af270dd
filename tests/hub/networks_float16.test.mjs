import { join } from "node:path";
import { hubFolders } from "../../scripts/lib/hub_models.mjs";
import { noise, sentences } from "../models/inputs.mjs";
import { testOnBothEngines } from "./trial.mjs";

const folder = await hubFolders.networks_float16();

const feeds = { mobilenet_v2: { input: noise(2, 3, 224, 224) }, minilm: sentences(40, 7) };

for (const network of Object.keys(feeds)) {
  testOnBothEngines(`${network} in float16 agrees with onnxruntime`, async (load) => {
    const run = await load(join(folder, `${network}.onnx`));
    await run(feeds[network]);
  });
}
