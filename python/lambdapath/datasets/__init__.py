"""The example data set.

titanic.csv is the training set of Kaggle's Titanic competition, as published under CC0 in the
R package titanic 0.1.0 by Paul Hendricks, without its columns Name, Ticket and Cabin.
"""

import csv
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._extras import require
from .._inputs import Floats, as_choice

__all__ = ["load_titanic", "titanic_matrix"]


def load_titanic(library: str = "numpy") -> Any:
    """Return the table of 891 passengers of the Titanic.

    `library` is "numpy" for a dict of arrays, or "pandas" or "polars" for a data frame. The
    columns are PassengerId, Survived (0 or 1), Pclass (1 to 3), Sex, Age (177 missing), SibSp,
    Parch, Fare and Embarked (C, Q or S; 2 missing).
    """
    as_choice(library, "library", ("numpy", "pandas", "polars"))
    header, *rows = csv.reader(files(__name__).joinpath("titanic.csv").read_text().splitlines())
    convert = {"Age": float, "Fare": float, "Sex": str, "Embarked": str}
    columns = {
        name: [convert.get(name, int)(cell) if cell else None for cell in cells]
        for name, *cells in zip(header, *rows, strict=True)
    }
    if library != "numpy":
        return require(library, "all").DataFrame(columns)
    dtypes = {"Age": np.float64, "Fare": np.float64, "Sex": object, "Embarked": object}
    return {name: np.array(cells, dtypes.get(name, np.int64)) for name, cells in columns.items()}


def titanic_matrix() -> tuple[Floats, NDArray[np.int64], list[str]]:
    """Return (x, y, column names) for the 714 passengers of known age. y is 1 for a survivor."""
    table = load_titanic()
    columns = {
        "Sexmale": table["Sex"] == "male",
        "Age": table["Age"],
        "Pclass2": table["Pclass"] == 2,
        "Pclass3": table["Pclass"] == 3,
        "SibSp": table["SibSp"],
        "Parch": table["Parch"],
        "Fare": table["Fare"],
    }
    known = ~np.isnan(table["Age"])
    return np.column_stack(list(columns.values()))[known], table["Survived"][known], list(columns)
