// Ensembles of 500 trees over 20 features, which scripts/classical/export_forests.py trains.
import { noise } from "../tests/models/inputs.mjs";

const forests = {
  random_forest_classifier: "Random forest, 5 classes",
  random_forest_regressor: "Random forest, regression",
  xgboost_classifier: "XGBoost of depth 6, 2 classes",
  xgboost_regressor: "XGBoost of depth 3, regression",
  lightgbm_classifier: "LightGBM of 31 leaves, 5 classes",
};

/** @type {typeof import("./model_cases.mjs").modelCases} */
export const forestCases = Object.entries(forests).flatMap(([model, title]) => [
  { name: `${title}, one row`, model, feeds: () => ({ X: noise(1, 20) }) },
  { name: `${title}, 10,000 rows`, model, feeds: () => ({ X: noise(10000, 20) }) },
]);
