// Trains and exports models of scikit-learn, XGBoost and LightGBM, for the tests and the benchmark.
import { mkdir, readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { cachedFolder } from "./cache.mjs";
import { programsOf } from "./environments.mjs";
import { runLogged } from "./log.mjs";
import { sha256Of } from "./npm_folder.mjs";
import { root } from "./paths.mjs";

const scripts = join(root, "scripts", "classical");

const shared = [
  "lightgbm==4.7.0",
  "onnx==1.21.*",
  "onnxmltools==1.16.0",
  "pandas==3.0.*",
  // Version 7 refuses the booleans that skl2onnx puts in a list of integers.
  "protobuf==6.*",
  "scikit-learn==1.9.1",
  "skl2onnx==1.20.0",
];
const packages = {
  conda: ["python=3.11", "py-xgboost=3.2.0=cpu_*", ...shared],
  pip: ["packaging", "xgboost-cpu==3.2.0", ...shared],
};

/** @param {string} name @param {string} script It fills the folder. */
async function madeBy(name, script) {
  const files = (await readdir(scripts)).filter((file) => file.endsWith(".py")).sort();
  const sources = await Promise.all(files.map((file) => readFile(join(scripts, file))));
  const recipe = `${sha256Of(Buffer.concat(sources))} ${packages.pip}`;
  return cachedFolder(join("models", name), recipe, async (to) => {
    const python = join(await programsOf("classical", packages), "python");
    await mkdir(to);
    await runLogged([python, "-B", join(scripts, script), to]);
  });
}

/** Small models of many kinds, each with the predictions of the library that trained it. */
export const classicalFolder = () => madeBy("classical", "export_estimators.py");

/** Ensembles of 500 trees. */
export const forestsFolder = () => madeBy("forests", "export_forests.py");
