// Finds the benchmark's models: those of the tests, and others that CI has no time to make.
import { join } from "node:path";
import { forestsFolder } from "./classical_models.mjs";
import {
  hubFolders,
  int4ProductsFolder,
  int8KokoroFolder,
  kokoroVoicesFolder,
} from "./hub_models.mjs";
import { gpuModelsFolder, modelPath } from "./models.mjs";

/** @type {Record<string, [folder: () => Promise<string>, file: string]>} */
const others = {
  mobilenet_v2_float16: [hubFolders.networks_float16, "mobilenet_v2.onnx"],
  minilm_float16: [hubFolders.networks_float16, "minilm.onnx"],
  mobilenet_v2_qdq: [hubFolders.networks_int8, "mobilenet_v2/qdq.onnx"],
  mobilenet_v2_qlinear: [hubFolders.networks_int8, "mobilenet_v2/qlinear.onnx"],
  resnet18_qdq: [hubFolders.networks_int8, "resnet18/qdq.onnx"],
  resnet18_qlinear: [hubFolders.networks_int8, "resnet18/qlinear.onnx"],
  int4_products: [int4ProductsFolder, "model.onnx"],
  smollm2_plain: [hubFolders.smollm2, "plain/onnx/model_q4.onnx"],
  smollm2_gqa: [hubFolders.smollm2, "gqa/onnx/model_q4.onnx"],
  smollm2_float_table: [hubFolders.smollm2, "float_table/onnx/model_q4.onnx"],
  piper: [hubFolders.piper, "model.onnx"],
  kokoro: [hubFolders.kokoro, "onnx/model.onnx"],
  kokoro_int8: [int8KokoroFolder, "onnx/model_quantized.onnx"],
  kokoro_voice: [kokoroVoicesFolder, "af_heart.bin"],
  whisper_start: [hubFolders.whisper, "torchscript/start.onnx"],
  whisper_step: [hubFolders.whisper, "torchscript/step.onnx"],
  random_forest_classifier: [forestsFolder, "random_forest_classifier.onnx"],
  random_forest_regressor: [forestsFolder, "random_forest_regressor.onnx"],
  xgboost_classifier: [forestsFolder, "xgboost_classifier.onnx"],
  xgboost_regressor: [forestsFolder, "xgboost_regressor.onnx"],
  lightgbm_classifier: [forestsFolder, "lightgbm_classifier.onnx"],
  shufflenet_v2: [gpuModelsFolder, "shufflenet_v2_x1_0.onnx"],
  mobilenet_v3: [gpuModelsFolder, "mobilenet_v3_small.onnx"],
  roberta: [gpuModelsFolder, "roberta.onnx"],
};

/**
 * The paths of these models, by name. Those that the cache lacks are made first.
 * @param {string[]} names
 */
export async function benchModelPaths(names) {
  /** @type {Record<string, string>} */
  const paths = {};
  for (const name of new Set(names)) {
    const [folder, file] = others[name] ?? [];
    paths[name] = folder ? join(await folder(), file) : await modelPath(name);
  }
  return paths;
}
