"""The result of glmnet: a path of models, and what can be asked of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _engine
from ._families import class_index, inverse_link
from ._inputs import Floats, Indices, as_floats, as_matrix, as_offset
from ._models import Models


@dataclass(frozen=True, eq=False, repr=False)
class GlmnetPath:
    """A fitted path of L models over p columns, from the largest lambda down."""

    family: str
    alpha: float
    lambdas: Floats
    df: NDArray[np.int32]
    null_deviance: float
    stop_reason: str
    classes: NDArray[Any] | None
    n_obs: int
    n_dropped: int
    n_features: int
    needs_offset: bool
    null_above: bool
    class_shares: Floats | None
    prevalence: Floats | None
    design: Any
    penalised: Models
    relaxed: Models | None
    has_refit: NDArray[np.bool_] | None
    work: dict[str, int]

    @property
    def dev_ratio(self) -> Floats:
        return self.penalised.dev_ratio

    @property
    def kkt(self) -> Floats:
        return self.penalised.kkt

    @property
    def intercepts(self) -> Floats:
        intercepts = self.penalised.intercepts
        return intercepts.T if self.family == "multinomial" else intercepts[:, 0]

    @cached_property
    def beta(self) -> Any:
        return self.penalised.beta(self.n_features)

    @property
    def feature_names(self) -> list[str] | None:
        return None if self.design is None else list(self.design.names)

    def _table(self, s: Any, gamma: float) -> Floats:
        table = self.penalised.table(self.penalised.columns)
        if gamma != 1 and self.relaxed is not None:
            table = gamma * table + (1 - gamma) * self.relaxed.table(self.penalised.columns)
        if s is None:
            return table
        at = np.interp(-as_floats(s, "s").ravel(), -self.lambdas, np.arange(len(self.lambdas)))
        low = at.astype(int)
        high = np.minimum(low + 1, len(self.lambdas) - 1)
        return table[..., low] * (1 - (at - low)) + table[..., high] * (at - low)  # type: ignore

    def links(
        self,
        x: _engine.Matrix,
        rows: Indices | None = None,
        *,
        s: Any = None,
        gamma: float = 1.0,
        n_threads: int | None = None,
    ) -> Floats:
        """Return the links of x[rows] as (n, K, S), without offset, checks or a copy of x."""
        table = self._table(s, gamma)
        slopes = np.ascontiguousarray(table[1:]).reshape(-1, table[0].size)
        link = _engine.product(x, self.penalised.columns, slopes, rows, n_threads)
        link = link.reshape(-1, *table.shape[1:])
        link += table[0]
        return link

    def coef(self, s: Any = None, *, gamma: float = 1.0) -> Floats:
        table = self._table(s, gamma)
        dense = np.zeros((1 + self.n_features, *table.shape[1:]))
        dense[np.append(0, 1 + self.penalised.columns)] = table
        dense = dense.swapaxes(0, 1) if self.family == "multinomial" else dense[:, 0]
        return dense[..., 0] if s is not None and np.ndim(s) == 0 else dense

    def predict(
        self,
        newx: Any,
        s: Any = None,
        *,
        type: str = "link",
        offset: Any = None,
        gamma: float = 1.0,
        threshold: float | None = None,
    ) -> NDArray[Any]:
        link = self.links(as_matrix(newx, "newx"), s=s, gamma=gamma)
        if offset is not None:
            link += as_offset(offset, *link.shape[:2])[:, :, None]
        link = link if self.family == "multinomial" else link[:, 0]
        link = link[..., 0] if s is not None and np.ndim(s) == 0 else link
        if type == "class" and self.classes is not None:
            return self.classes[class_index(self.family, link, threshold)]
        return link if type == "link" else inverse_link(self.family, link)
