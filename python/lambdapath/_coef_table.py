"""A readable table of the named coefficients of one model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._inputs import Floats


def format_table(columns: Sequence[tuple[str, Sequence[str]]]) -> str:
    """Lay out (heading, cells) columns: the first flush left, the others flush right."""
    padded = []
    for position, (heading, cells) in enumerate(columns):
        width = max(map(len, [heading, *cells]))
        pad = str.rjust if position else str.ljust
        padded.append([pad(cell, width) for cell in [heading, *cells]])
    return "\n".join(map("  ".join, zip(*padded, strict=True)))


@dataclass(frozen=True, eq=False, repr=False)
class CoefTable:
    """Named coefficients, intercept first, on the scale of x.

    coefficients has a value for each name; for multinomial, a row of them for each class.
    """

    names: list[str]
    coefficients: Floats
    family: str
    classes: NDArray[Any] | None

    @property
    def odds_ratios(self) -> Floats | None:
        """For binomial, the factor by which one more unit of each column multiplies the odds."""
        if self.family != "binomial":
            return None
        with np.errstate(over="ignore"):  # A column in tiny units has an infinite ratio.
            return np.exp(self.coefficients)

    def to_dict(self) -> dict[str, Any]:
        """Return columns that pandas.DataFrame and polars.DataFrame accept."""
        columns: dict[str, Any] = {"name": self.names}
        if self.coefficients.ndim == 1:
            columns["coefficient"] = self.coefficients
        elif self.classes is not None:
            for label, row in zip(self.classes, self.coefficients, strict=True):
                columns[f"coefficient[{label}]"] = row
        if self.family == "binomial":
            columns["odds_ratio"] = self.odds_ratios
        return columns

    def __repr__(self) -> str:
        names, *numbers = self.to_dict().items()
        cells = [(heading, [f"{value:.5g}" for value in values]) for heading, values in numbers]
        return format_table([names, *cells])
