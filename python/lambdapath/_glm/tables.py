"""The tables that a glm returns, and their text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._inputs import Floats, Indices


class Text(str):
    """Text that a notebook or a console shows as it is, without quotes."""

    def __repr__(self) -> str:
        return str(self)


class Prediction(NamedTuple):
    """Predictions with their standard errors, on the same scale."""

    fit: Floats
    se: Floats


@dataclass(frozen=True, eq=False, repr=False)
class OddsRatios:
    """exp(coefficient) and the ends of its interval, for each name."""

    names: list[str]
    estimates: Floats
    lower: Floats
    upper: Floats
    level: float

    def __repr__(self) -> str:
        tail = 50 * (1 - self.level)
        headings = "Odds ratio", f"{tail:.4g} %", f"{100 - tail:.4g} %"
        columns = map(cells, (self.estimates, self.lower, self.upper))
        return layout(self.names, dict(zip(headings, columns, strict=True)))


@dataclass(frozen=True, eq=False, repr=False)
class Anova:
    """An analysis of deviance. Each row is a model; df, deviance and p_values compare it with
    the row before, by the `test` "Chi" or "F", and are NaN in the first.
    """

    terms: list[str]
    df: Floats
    deviance: Floats
    residual_df: Indices
    residual_deviance: Floats
    p_values: Floats
    test: str

    def __repr__(self) -> str:
        columns = {
            "Df": cells(self.df, ".0f", ""),
            "Deviance": cells(self.deviance, ".6g", ""),
            "Resid. Df": list(map(str, self.residual_df)),
            "Resid. Dev": cells(self.residual_deviance, ".6g"),
            f"Pr(>{self.test})": cells(self.p_values, ".3g", ""),
        }
        return layout(self.terms, columns)


def cells(values: Floats, style: str = ".6g", missing: str = "NA") -> list[str]:
    return [missing if np.isnan(value) else format(value, style) for value in values]


def layout(labels: Sequence[str], columns: Mapping[str, Sequence[str]]) -> str:
    """Return labelled rows under their headings."""
    rows = list(zip(["", *labels], *([head, *rest] for head, rest in columns.items()), strict=True))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([label.ljust(widths[0]), *map(str.rjust, rest, widths[1:], strict=True)]).rstrip()
        for label, *rest in rows
    )
