"""Data frames and R formulas as design matrices, for glm and glmnet alike.

    x, design = from_frame(frame)
    rows = from_formula("y ~ a * b", frame, family=family, weights=weights)
    rows.x, rows.y, rows.weights, rows.offset, rows.kept, rows.n_dropped, rows.design

    new = design.transform(new_frame)    # .x and .offset cover its complete rows
    new.spread(predictions)              # one for each row, NaN where an input was missing
    design.names, design.intercept, design.columns_of("a", "exclude")
    Design.from_json(design.to_json())

x is a dense or CSC array without a column for the intercept.
"""

from .build import ModelFrame, from_formula, from_frame
from .design import Design, Rows

__all__ = ["Design", "ModelFrame", "Rows", "from_formula", "from_frame"]
