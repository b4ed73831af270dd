"""Trains the benchmark's ensembles of 500 trees, and exports them into the given folder."""

import sys
from pathlib import Path

import onnx
from lightgbm import LGBMClassifier
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from xgboost import XGBClassifier, XGBRegressor

from boosters import converted
from saving import OPSETS
from tables import classes, targets

TREES = 500
ROWS = 2000
FEATURES = 20


def main(folder: Path) -> None:
    two, five = classes(2, ROWS, FEATURES), classes(5, ROWS, FEATURES)
    numbers = targets(1, ROWS, FEATURES)
    classifier = RandomForestClassifier(TREES, random_state=0).fit(five.x, five.y)
    regressor = RandomForestRegressor(TREES, max_features="sqrt", random_state=0)
    regressor.fit(numbers.x, numbers.y)
    shallow = XGBRegressor(n_estimators=TREES, max_depth=3, learning_rate=0.05)
    xgboost = XGBClassifier(n_estimators=TREES, max_depth=6, learning_rate=0.02)
    lightgbm = LGBMClassifier(n_estimators=TREES // 5, verbose=-1)
    models = {
        "random_forest_classifier": to_onnx(
            classifier, five.x[:1], target_opset=OPSETS, options={"zipmap": False}
        ),
        "random_forest_regressor": to_onnx(regressor, numbers.x[:1], target_opset=OPSETS),
        "xgboost_regressor": converted(shallow.fit(numbers.x, numbers.y), FEATURES),
        "xgboost_classifier": converted(xgboost.fit(two.x, two.y), FEATURES),
        "lightgbm_classifier": converted(lightgbm.fit(five.x, five.y), FEATURES, zipmap=False),
    }
    for name, model in models.items():
        onnx.save(model, folder / f"{name}.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
