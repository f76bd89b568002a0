"""The result of glmnet: a path of models, and what can be asked of it."""

import os
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _engine
from ._coef_table import CoefTable, format_table
from ._columns import OptionalDesign
from ._families import as_class_rates, class_index, intercept_shift, inverse_link
from ._grid import Grid, as_values
from ._inputs import Floats, Indices, as_choice, as_flag, as_number, is_dask
from ._models import Models
from ._new_data import read_new_data
from ._plots import plot_path
from ._report import RegressionReport, Report, assess_fit
lazy from ._dask import predict_chunks
lazy from ._saving import save

STOP_REASONS = {
    "completed": "Every lambda was fitted.",
    "saturated": "Stopped early: over 99.9% of the deviance is explained.",
    "no_gain": "Stopped early: the deviance explained no longer grows.",
    "max_df": "Stopped early: df is over max_df.",
}


@dataclass(frozen=True, eq=False, repr=False)
class GlmnetPath:
    """A fitted path of L models over p columns, from the largest lambda down.

    lambdas, df, dev_ratio, kkt: (L,). kkt is each model's certificate, at most tol.
    stop_reason: why the path ended: "completed", "saturated", "no_gain" or "max_df".
    classes: the labels of y; for binomial the second is the event.
    n_obs, n_dropped: the rows fitted, and the incomplete rows that a formula left out.
    needs_offset: whether predict needs `offset`.
    null_above: whether the first model also holds at every larger lambda.
    class_shares, prevalence: each class's weighted share in training, and after with_prevalence.
    has_refit: with relax=True, (L,), False where the unpenalised refit has no finite solution.
    work: the engine's counts of passes over x and other work.

    Methods take `s`, one lambda or several, and interpolate between path points; None means
    every point. `gamma` blends a relaxed fit's models (1) with their unpenalised refits (0).
    Several values of s add an axis to the result, and several of gamma one more after it.
    """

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
    design: OptionalDesign
    penalised: Models
    relaxed: Models | None
    has_refit: NDArray[np.bool_] | None
    work: dict[str, int]

    @property
    def dev_ratio(self) -> Floats:
        """The share of the null deviance that each model explains."""
        return self.penalised.dev_ratio

    @property
    def kkt(self) -> Floats:
        """Each model's largest violation of the optimality conditions, relative to the penalty."""
        return self.penalised.kkt

    @property
    def intercepts(self) -> Floats:
        """(L,), or (K, L) for multinomial."""
        intercepts = self.penalised.intercepts
        return intercepts.T if self.family == "multinomial" else intercepts[:, 0]

    @cached_property
    def beta(self) -> Any:
        """A SciPy CSC array (p, L) on the scale of x, or a list of K for multinomial."""
        return self.penalised.beta(self.n_features)

    @property
    def feature_names(self) -> list[str] | None:
        """The names of the p columns, if x was a frame or a formula."""
        return None if self.design is None else list(self.design.names)

    def coef(self, s: Any = None, *, gamma: Any = 1.0) -> Floats:
        """Return dense coefficients, intercept first: ([K,] 1 + p[, S])."""
        table, axes = self._select(s, gamma)
        dense = np.zeros((table.shape[1], 1 + self.n_features, table.shape[2]))
        dense[:, np.append(0, 1 + self.penalised.columns)] = table.swapaxes(0, 1)
        return dense.reshape(*self._class_axis, 1 + self.n_features, *axes)

    def coef_table(self, s: float, *, gamma: float = 1.0, zeros: bool = False) -> CoefTable:
        """Return the named coefficients at one s, with odds ratios for binomial.

        zeros: also list the columns that the model leaves out.
        """
        dense = self.coef(as_number(s, "s"), gamma=as_number(gamma, "gamma"))
        shown = np.arange(self.n_features) if as_flag(zeros, "zeros") else self.nonzero(s)
        names = [f"x{j}" if self.design is None else self.design.names[j] for j in shown]
        coefficients = dense[..., np.append(0, 1 + shown)]
        return CoefTable(["(Intercept)", *names], coefficients, self.family, self.classes)

    def nonzero(self, s: Any = None) -> Any:
        """Return the positions of the columns in the model at s; for several s, a list of them."""
        table, axes = self._select(s, 1.0)
        selected = [self.penalised.columns[np.any(model, axis=0)] for model in table[1:].T]
        return selected if axes else selected[0]

    def predict(
        self,
        newx: Any,
        s: Any = None,
        *,
        type: str = "link",
        offset: Any = None,
        gamma: Any = 1.0,
        threshold: float | None = None,
    ) -> NDArray[Any]:
        """Return the "link", "response" or "class" of each row of newx: (n[, K][, S]).

        newx: a matrix, one row, or a frame or dict whose columns are matched by name. For a
            formula, a row with a missing input gets NaN, or None among text labels. A Dask
            array or frame gives a lazy Dask array.
        offset: added to the link; required if the fit was given one.
        threshold: for binomial classes, the least probability called an event; 0.5 by default.
        """
        as_choice(type, "type", ("link", "response", "class"))
        if threshold is not None and type != "class":
            raise ValueError(f'threshold applies to type="class", not to type="{type}"')
        if is_dask(newx):
            options = {"s": s, "type": type, "gamma": gamma, "threshold": threshold}
            return predict_chunks(self, newx, offset, options)  # type: ignore[no-any-return]
        table, axes = self._select(s, gamma)
        new = read_new_data(self, newx, offset)
        link = _links(new.x, self.penalised.columns, table)
        if new.offset is not None:
            link += new.offset[:, :, None]
        link = link.reshape(len(link), *self._class_axis, *axes)
        if type != "class":
            return new.spread(link if type == "link" else inverse_link(self.family, link))
        chosen = class_index(self.family, link, threshold)
        if np.isnan(table[0]).any():
            raise ValueError("some points have no finite refit (see has_refit), so choose s")
        assert self.classes is not None
        return new.spread(self.classes[chosen])

    def assess(
        self,
        newx: Any,
        y: Any,
        s: float,
        *,
        weights: Any = None,
        offset: Any = None,
        gamma: float = 1.0,
        threshold: float | None = None,
    ) -> Report | RegressionReport:
        """Report on how well the model at s predicts y from newx."""
        return assess_fit(
            self, newx, y, s, weights=weights, offset=offset, gamma=gamma, threshold=threshold
        )

    def with_prevalence(self, rate: Any) -> GlmnetPath:
        """Return a copy whose intercepts suit a population in which events have this rate.

        For multinomial, give each class's rate, in the order of `classes` or as a dict.
        """
        if self.classes is None or self.class_shares is None:
            raise ValueError(
                f"with_prevalence needs a binomial or multinomial fit, not a {self.family} one"
            )
        target = as_class_rates(rate, self.family, self.classes)
        current = self.class_shares if self.prevalence is None else self.prevalence
        shift = intercept_shift(self.family, current, target)
        return replace(
            self,
            prevalence=target,
            penalised=self.penalised.shifted(shift),
            relaxed=self.relaxed and self.relaxed.shifted(shift),
        )

    def plot(
        self, ax: Any = None, *, gamma: float = 1.0, labels: int = 10, which: Any = None
    ) -> Any:
        """Draw each coefficient against lambda, with df along the top. Return the axes.

        labels: how many curves to name, those that reach furthest from 0.
        which: for multinomial, the class to draw. The default is the norm over classes.
        """
        return plot_path(self, ax, gamma=gamma, labels=labels, which=which)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the path, without any training rows, as JSON for lambdapath.load."""
        save(self, path)

    def __repr__(self) -> str:
        columns = [
            ("", list(map(str, range(len(self.lambdas))))),
            ("Df", list(map(str, self.df))),
            ("%Dev", [f"{round(100 * ratio, 2) + 0.0:.2f}" for ratio in self.dev_ratio]),
            ("Lambda", [f"{value:#.4g}" for value in self.lambdas]),
        ]
        notes = [STOP_REASONS[self.stop_reason]]
        if self.relaxed is not None and self.has_refit is not None:
            refits = zip(self.relaxed.dev_ratio, self.has_refit, strict=True)
            cells = [f"{abs(100 * ratio):.2f}" if exists else "-" for ratio, exists in refits]
            columns.insert(3, ("%Dev refit", cells))
            if lacking := np.count_nonzero(~self.has_refit):
                notes.append(f"At {lacking} lambdas (-) the refit has no finite solution.")
        if self.n_dropped:
            notes.append(f"{self.n_dropped} incomplete rows were left out.")
        if self.prevalence is not None:
            rates = ", ".join(f"{rate:.4g}" for rate in self.prevalence)
            notes.append(f"The intercepts are corrected to the class rates {rates}.")
        title = (
            f"{self.family.capitalize()} path, alpha = {self.alpha:g}, "
            f"on {self.n_obs} rows and {self.n_features} columns"
        )
        return "\n".join([title, "", format_table(columns), "", *notes])

    def __getstate__(self) -> dict[str, Any]:
        """Leave the caches out of a pickle."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def _class_axis(self) -> tuple[int, ...]:
        return self.penalised.intercepts.shape[1:] if self.family == "multinomial" else ()

    @cached_property
    def _grid(self) -> Grid:
        return Grid(self.lambdas.tolist(), self.null_above)

    @cached_property
    def _table(self) -> Floats:
        return self.penalised.table(self.penalised.columns)

    @cached_property
    def _refit_table(self) -> Floats:
        assert self.relaxed is not None
        return np.where(
            np.asarray(self.has_refit), self.relaxed.table(self.penalised.columns), np.nan
        )

    def _select(self, s: Any, gamma: Any) -> tuple[Floats, tuple[int, ...]]:
        """Return the M models asked for, as (1 + used columns, K, M), and the axes that M spans."""
        gammas, one_gamma = as_values(gamma, "gamma")
        values, one_s = (None, False) if s is None else as_values(s, "s")
        blends = [self._blend(values, each) for each in gammas]
        axes = () if one_s else blends[0].shape[2:]
        if one_gamma:
            return blends[0], axes
        return np.stack(blends, axis=-1).reshape(*blends[0].shape[:2], -1), (*axes, len(gammas))

    def _blend(self, values: list[float] | None, gamma: float) -> Floats:
        penalised = self._grid.interpolate(self._table, values)
        if gamma == 1:
            return penalised
        if not 0 <= gamma <= 1:
            raise ValueError(f"gamma must lie in [0, 1], not {gamma}")
        if self.relaxed is None:
            raise ValueError("gamma blends a path with its refits, so it needs relax=True")
        refits = self._grid.interpolate(self._refit_table, values)
        if values is not None and (lacking := np.isnan(refits[0, 0])).any():
            raise ValueError(
                f"at s={values[lacking.argmax()]} the unpenalised refit has no finite solution "
                "(see has_refit): use gamma=1 or a larger s"
            )
        return gamma * penalised + (1 - gamma) * refits


def _links(x: _engine.Matrix, columns: Indices, table: Floats) -> Floats:
    """Return the links (n, K, M) of the models in `table`, which uses these columns of x."""
    slopes = np.ascontiguousarray(table[1:]).reshape(len(columns), table[0].size)
    link = _engine.product(x, columns, slopes).reshape(x.shape[0], *table.shape[1:])
    link += table[0]
    return link
