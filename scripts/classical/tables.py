"""Seeded data for the classical models: rows to train on, and others to predict."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.datasets import make_classification, make_regression

# An array or a data frame.
Rows = Any
PREDICTED_ROWS = 43


@dataclass(frozen=True)
class Table:
    x: Rows
    y: Rows
    unseen: Rows

    @classmethod
    def split(cls, x: Rows, y: Rows) -> Self:
        return cls(x[PREDICTED_ROWS:], y[PREDICTED_ROWS:], x[:PREDICTED_ROWS])

    def as_type(self, dtype: type) -> Self:
        return replace(self, x=self.x.astype(dtype), unseen=self.unseen.astype(dtype))

    def named(self) -> Self:
        """With strings for labels."""
        return replace(self, y=np.array(["oak", "élm", "ash", "yew", "fir", "box"])[self.y])

    def counts(self) -> Self:
        """With small whole numbers for features."""
        return replace(self, x=np.floor(abs(self.x) * 2), unseen=np.floor(abs(self.unseen) * 2))

    def with_gaps(self) -> Self:
        """With a seventh of the features missing."""
        random = np.random.default_rng(0)
        x, unseen = self.x.copy(), self.unseen.copy()
        for rows in (x, unseen):
            rows[random.random(rows.shape) < 1 / 7] = np.nan
        return replace(self, x=x, unseen=unseen)


def classes(count: int, rows: int = 300, features: int = 8) -> Table:
    x, y = make_classification(
        rows, features, n_informative=features - 3, n_classes=count, random_state=count
    )
    return Table.split(x.astype(np.float32), y)


def targets(count: int = 1, rows: int = 300, features: int = 8) -> Table:
    x, y = make_regression(rows, features, n_targets=count, noise=20, random_state=count)
    return Table.split(x.astype(np.float32), y / 100)


def categories() -> Table:
    """Two classes. The first two features are categories, whose order means nothing."""
    random = np.random.default_rng(0)
    x = np.hstack([random.integers(0, 12, (600, 2)), random.normal(size=(600, 2))])
    effects = random.normal(size=12)
    y = effects[x[:, 0].astype(int)] - effects[x[:, 1].astype(int)] + x[:, 2] > 0
    return Table.split(x.astype(np.float32), y.astype(np.int64))
