"""One measure along a cross-validated path, and the two models that it chooses."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ._inputs import Floats
from ._measures import MEASURES

# Equal counts of errors, added in another order, differ by a few roundings. They are a tie.
_TIE = 1e-13


@dataclass(frozen=True, eq=False)
class Curve:
    """The held-out mean `cvm` of a measure at each lambda, and its standard error `cvsd`.

    n_folds: how many folds have the measure.
    gammas: None, or for a relaxed curve the rising gammas. Then cvm and cvsd are (G, L), with NaN
        where a model needs a refit that has no finite solution.
    binning_error: for AUC on Dask arrays, which is taken from bins, a bound on the error of cvm.
    """

    measure: str
    lambdas: Floats
    cvm: Floats
    cvsd: Floats
    n_folds: int
    gammas: Floats | None = None
    binning_error: float = 0.0

    @property
    def cvup(self) -> Floats:
        return self.cvm + self.cvsd

    @property
    def cvlo(self) -> Floats:
        return self.cvm - self.cvsd

    @property
    def index_min(self) -> int:
        """The position of the largest lambda that attains the best cvm."""
        return self.choices["min"][1]

    @property
    def index_1se(self) -> int:
        """The position of the largest lambda whose cvm is within one cvsd of the best."""
        return self.choices["1se"][1]

    @property
    def lambda_min(self) -> float:
        return float(self.lambdas[self.index_min])

    @property
    def lambda_1se(self) -> float:
        return float(self.lambdas[self.index_1se])

    @property
    def gamma_min(self) -> float:
        return 1.0 if self.gammas is None else float(self.gammas[self.choices["min"][0]])

    @property
    def gamma_1se(self) -> float:
        return 1.0 if self.gammas is None else float(self.gammas[self.choices["1se"][0]])

    @cached_property
    def losses(self) -> Floats:
        """cvm as (G, L), signed so that lower is better, with infinity for a model left out."""
        signed = -self.cvm if MEASURES[self.measure].higher_is_better else self.cvm
        return np.atleast_2d(np.where(np.isfinite(signed), signed, np.inf))

    @cached_property
    def choices(self) -> dict[str, tuple[int, int]]:
        """The positions (gamma, lambda) of the "min" and "1se" models."""
        least = self.losses.min()
        bar = least + _TIE * abs(least)
        best = self._simplest(bar)
        error = np.atleast_2d(self.cvsd)[best]
        return {"min": best, "1se": self._simplest(bar + error) if np.isfinite(error) else best}

    def at(self, rule: str) -> tuple[float, float]:
        """Return cvm and cvsd at the "min" or the "1se" model."""
        where = self.choices[rule]
        return float(np.atleast_2d(self.cvm)[where]), float(np.atleast_2d(self.cvsd)[where])

    def _simplest(self, bar: float) -> tuple[int, int]:
        """Of the models that reach `bar`, take the largest lambda, then the largest gamma."""
        n_gammas = len(self.losses)
        point, from_top = divmod(int((self.losses[::-1] <= bar).T.argmax()), n_gammas)
        return n_gammas - 1 - from_top, point
