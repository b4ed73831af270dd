"""Models of XGBoost and LightGBM, exported by onnxmltools."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from lightgbm import LGBMClassifier, LGBMRanker, LGBMRegressor
from onnxmltools import convert_lightgbm, convert_xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from xgboost import XGBClassifier, XGBRegressor, XGBRFClassifier

from saving import Export, predictions
from tables import Table, categories, classes, targets

XGBOOST: dict[str, Any] = {"n_estimators": 12, "n_jobs": 1}
LIGHTGBM: dict[str, Any] = {**XGBOOST, "verbose": -1}


def converted(booster: Any, features: int, **options: Any) -> onnx.ModelProto:
    convert = convert_xgboost if hasattr(booster, "get_booster") else convert_lightgbm
    return convert(booster, initial_types=[("X", FloatTensorType([None, features]))], **options)


def export(name: str, booster: Any, table: Table, **fitting: Any) -> Export:
    booster.fit(table.x, table.y, **fitting)
    model = converted(booster, table.x.shape[1])
    return Export(name, model, [table.unseen], predictions(booster, table.unseen))


def exports() -> Iterator[Export]:
    two, three, numbers = classes(2), classes(3), targets()
    counts = replace(numbers, y=np.floor(abs(numbers.y) * 2))

    yield export("xgboost_two_classes", XGBClassifier(**XGBOOST), two)
    yield export("xgboost_three_classes_gaps", XGBClassifier(**XGBOOST), three.with_gaps())
    yield export("xgboost_regressor_gaps", XGBRegressor(**XGBOOST), numbers.with_gaps())
    yield export("xgboost_poisson", XGBRegressor(objective="count:poisson", **XGBOOST), counts)
    yield export("xgboost_forest", XGBRFClassifier(**XGBOOST), two)
    kinds = {"enable_categorical": True, "feature_types": ["c", "c", "q", "q"], "max_depth": 3}
    yield export("xgboost_categories", XGBClassifier(**kinds, **XGBOOST), categories())

    yield export("lightgbm_two_classes_gaps", LGBMClassifier(**LIGHTGBM), two.with_gaps())
    yield export("lightgbm_string_labels", LGBMClassifier(**LIGHTGBM), three.named())
    yield export("lightgbm_dart", LGBMRegressor(boosting_type="dart", **LIGHTGBM), numbers)
    yield export("lightgbm_poisson", LGBMRegressor(objective="poisson", **LIGHTGBM), counts)
    by_sets = LGBMClassifier(min_data_per_group=10, **LIGHTGBM)
    yield export("lightgbm_categories", by_sets, categories(), categorical_feature=[0, 1])
    yield export("lightgbm_ranker", LGBMRanker(**LIGHTGBM), three, group=[100, len(three.y) - 100])
