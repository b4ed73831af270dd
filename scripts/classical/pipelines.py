"""Pipelines of scikit-learn that take columns of several types, text or dictionaries."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from skl2onnx import to_onnx
from skl2onnx.common.data_types import DictionaryType, FloatTensorType, StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from saving import OPSETS, Export, predictions
from tables import Table


def passengers() -> Table:
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": random.uniform(1, 80, 300).astype(np.float32),
            "fare": random.exponential(30, 300).astype(np.float32),
            "port": random.choice(["Cork", "Zürich", "Oslo", ""], 300).astype(object),
            "deck": random.choice(list("ABCDE"), 300).astype(object),
        }
    )
    y = np.where((frame.port == "Oslo") ^ (frame.age > 50), "stays", "leaves")
    frame.loc[::9, "age"] = np.nan
    # Only among the rows to predict.
    frame.loc[3, "port"] = "Lima"
    return Table.split(frame, y)


def by_columns(name: str, encoder: Any, classifier: Any) -> Export:
    table = passengers()
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "fare"]),
        (encoder, ["port", "deck"]),
    )
    pipeline = make_pipeline(columns, classifier).fit(table.x, table.y)
    ports = [(column, FloatTensorType([None, 1])) for column in ("age", "fare")]
    ports += [(column, StringTensorType([None, 1])) for column in ("port", "deck")]
    model = to_onnx(pipeline, initial_types=ports, target_opset=OPSETS)
    feeds = [table.unseen[[column]].to_numpy() for column, _ in ports]
    return Export(name, model, feeds, predictions(pipeline, table.unseen))


def by_text(name: str, vectorizer: Any, classifier: Any) -> Export:
    random = np.random.default_rng(0)
    words = ["The", "rain", "wind", "Sun", "cold,", "goal", "team", "wins!", "ball", "a", "2nd"]
    y = random.integers(0, 2, 200)
    x = np.array([" ".join(random.choice(words[3 * label :][:8], 7)) for label in y])
    table = Table.split(x, y)
    pipeline = make_pipeline(vectorizer, classifier).fit(table.x, table.y)
    ports = [("text", StringTensorType([None, 1]))]
    model = to_onnx(pipeline, initial_types=ports, target_opset=OPSETS)
    return Export(name, model, [table.unseen[:, None]], predictions(pipeline, table.unseen))


def by_dictionary() -> Export:
    rows = [{"rooms": i % 5, "area": 30 + i, f"floor={i % 3}": 1} for i in range(30)]
    prices = [row["area"] / 50 + row["rooms"] + row.get("floor=1", 0) for row in rows]
    pipeline = make_pipeline(DictVectorizer(sparse=False), Ridge()).fit(rows, prices)
    ports = [("flat", DictionaryType(StringTensorType([1]), FloatTensorType([1])))]
    model = to_onnx(pipeline, initial_types=ports, target_opset=OPSETS)
    unseen = {"area": 41.5, "floor=1": 1, "garden": 1}
    return Export("dictionary", model, [unseen], predictions(pipeline, [unseen]))


def exports() -> Iterator[Export]:
    one_hot = OneHotEncoder(handle_unknown="ignore")
    yield by_columns("columns_one_hot", one_hot, LogisticRegression())
    ordinal = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    yield by_columns("columns_ordinal", ordinal, RandomForestClassifier(9, random_state=0))
    yield by_text("word_counts", CountVectorizer(), MultinomialNB())
    yield by_text("tf_idf", TfidfVectorizer(), LogisticRegression())
    yield by_dictionary()
