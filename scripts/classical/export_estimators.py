"""Trains small classical models, and exports them into the given folder with their predictions."""

import sys
from itertools import chain
from pathlib import Path

import boosters
import estimators
import pipelines
from saving import save

if __name__ == "__main__":
    for export in chain(estimators.exports(), pipelines.exports(), boosters.exports()):
        save(export, Path(sys.argv[1]))
