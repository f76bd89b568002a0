"""Where a value of s falls among the lambdas of a path."""

from bisect import bisect_left
from dataclasses import dataclass
from operator import neg
from typing import Any

import numpy as np

from ._inputs import Floats, as_floats

# An end of the path that was recomputed, as by exp(log(lambda)), is off by a few roundings.
_END_SLACK = 1e-12


def as_values(given: Any, name: str) -> tuple[list[float], bool]:
    """Return one number or several as a list, and whether it was a scalar."""
    if isinstance(given, float):
        return [given], True
    if isinstance(given, str):
        hint = "; names such as this belong to cv_glmnet's result" if name == "s" else ""
        raise ValueError(f"{name} must be a number or a list of numbers, not {given!r}{hint}")
    array = as_floats(given, name)
    if array.ndim > 1 or array.size == 0:
        raise ValueError(f"{name} must be a number or a list of numbers, not shape {array.shape}")
    return array.ravel().tolist(), array.ndim == 0


@dataclass(frozen=True)
class Grid:
    """Falling lambdas, and whether the first model also holds at every larger lambda."""

    lambdas: list[float]
    null_above: bool

    def locate(self, s: float) -> list[tuple[int, float]]:
        """Return the one or two (point, weight) pairs that make the model at s, linear in s."""
        lambdas = self.lambdas
        highest = float("inf") if self.null_above else lambdas[0] * (1 + _END_SLACK)
        if not lambdas[-1] * (1 - _END_SLACK) <= s <= highest:
            raise ValueError(self._why_not(s))
        below = min(bisect_left(lambdas, -s, key=neg), len(lambdas) - 1)
        if below == 0 or s <= lambdas[below]:
            return [(below, 1.0)]
        weight = (s - lambdas[below]) / (lambdas[below - 1] - lambdas[below])
        return [(below - 1, weight), (below, 1 - weight)]

    def interpolate(self, table: Floats, values: list[float] | None) -> Floats:
        """Return `table`, whose last axis follows the lambdas, at these values of s (None: all)."""
        if values is None:
            return table
        result = np.empty((*table.shape[:-1], len(values)))
        for place, s in enumerate(values):
            (point, weight), *others = self.locate(s)
            model = table[..., point]
            for other, other_weight in others:
                model = weight * model + other_weight * table[..., other]
            result[..., place] = model
        return result

    def _why_not(self, s: float) -> str:
        if not s >= 0:
            return f"s must be a lambda of 0 or more, not {s}"
        return (
            f"s={s} is {'below' if s < self.lambdas[-1] else 'above'} the path, which runs from "
            f"{self.lambdas[0]} down to {self.lambdas[-1]}. Fit with lambdas=[{s}] to solve there"
        )
