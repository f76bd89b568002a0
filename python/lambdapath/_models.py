"""The coefficients of a sequence of linear models."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import scipy.sparse

from . import _engine
from ._inputs import Floats, Indices


@dataclass(frozen=True, eq=False)
class Models:
    """L models with K linear predictors each, on the scale of x.

    values, rows and starts are a CSC matrix of shape (p, L * K), whose column l * K + k holds
    predictor k of model l. intercepts is (L, K); dev_ratio and kkt are (L,).
    """

    intercepts: Floats
    values: Floats
    rows: NDArray[np.int32]
    starts: NDArray[np.int32]
    dev_ratio: Floats
    kkt: Floats

    @classmethod
    def from_engine(cls, fitted: _engine.Coefficients, n_predictors: int) -> Models:
        intercepts = fitted.intercepts.reshape(-1, n_predictors)
        return cls(
            intercepts, fitted.values, fitted.rows, fitted.starts, fitted.dev_ratio, fitted.kkt
        )

    def shifted(self, shift: Floats) -> Models:
        """Return the same models with `shift` (K,) added to their intercepts."""
        return replace(self, intercepts=self.intercepts + shift)

    def beta(self, n_features: int) -> Any:
        """Return a CSC array (p, L), or a list of K of them when K > 1."""
        shape = (n_features, self.intercepts.size)
        matrix = scipy.sparse.csc_array((self.values, self.rows, self.starts), shape=shape)
        n_predictors = self.intercepts.shape[1]
        if n_predictors == 1:
            return matrix
        return [matrix[:, k::n_predictors] for k in range(n_predictors)]

    def table(self, columns: Indices) -> Floats:
        """Return a dense (1 + len(columns), K, L) array, intercept first.

        `columns` must rise, and hold every column that has a coefficient.
        """
        n_models, n_predictors = self.intercepts.shape
        table = np.zeros((n_models * n_predictors, 1 + len(columns)))
        table[:, 0] = self.intercepts.ravel()
        place = np.zeros(columns[-1] + 1 if len(columns) else 0, dtype=np.int32)
        place[columns] = np.arange(1, len(columns) + 1)
        owner = np.repeat(np.arange(len(table), dtype=np.int32), np.diff(self.starts))
        table[owner, place[self.rows]] = self.values
        return table.reshape(n_models, n_predictors, -1).T

    @cached_property
    def columns(self) -> Indices:
        """The columns of x that any model uses."""
        used = np.zeros(self.rows.max(initial=-1) + 1, dtype=bool)
        used[self.rows] = True
        return np.flatnonzero(used).astype(np.int64, copy=False)
