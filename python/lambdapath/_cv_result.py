"""The result of cv_glmnet: the fit on all rows, its held-out curves and the models they choose."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._coef_table import CoefTable, format_table
from ._cv_curve import Curve
from ._grid import Grid
from ._held_out import HeldOut
from ._inputs import Floats, as_choice, as_number
from ._measures import MEASURES
from ._path import GlmnetPath
from ._plots import plot_cv
from ._report import RegressionReport, Report, assess_fit
lazy from ._saving import save


@dataclass(frozen=True, eq=False, repr=False)
class GlmnetCV:
    """A cross-validated path.

    fit: the path on all rows, which makes every prediction.
    curves: a Curve for each measure. The first chooses lambda, and gives cvm, cvsd and the rest.
    relaxed_curves: with relax=True, the curves over gamma and lambda; `curves` has gamma = 1.
    by_alpha: with a list of alphas, the result for each. This one is the best of them.
    fold_id: the fold that tested each row: (n,), or (rounds, n) if rows were tested repeatedly.

    Methods take s="lambda_1se", "lambda_min" or numbers. For a relaxed fit a named s is the joint
    choice in `relaxed`, and brings its gamma unless another is given; a number has gamma = 1.
    """

    fit: GlmnetPath
    curves: dict[str, Curve]
    relaxed_curves: dict[str, Curve] | None = None
    by_alpha: dict[float, GlmnetCV] | None = None
    fold_id: NDArray[Any] | None = None
    kept: HeldOut | None = None

    @property
    def measure(self) -> str:
        return next(iter(self.curves))

    @property
    def alpha(self) -> float:
        return self.fit.alpha

    @property
    def lambdas(self) -> Floats:
        return self.fit.lambdas

    @property
    def cvm(self) -> Floats:
        return self.curves[self.measure].cvm

    @property
    def cvsd(self) -> Floats:
        return self.curves[self.measure].cvsd

    @property
    def n_folds(self) -> int:
        """How many folds have the measure. A fold with one class has no AUC."""
        return self.curves[self.measure].n_folds

    @property
    def index_min(self) -> int:
        return self.curves[self.measure].index_min

    @property
    def index_1se(self) -> int:
        return self.curves[self.measure].index_1se

    @property
    def lambda_min(self) -> float:
        return self.curves[self.measure].lambda_min

    @property
    def lambda_1se(self) -> float:
        return self.curves[self.measure].lambda_1se

    @property
    def relaxed(self) -> Curve | None:
        """With relax=True, the first measure over gamma and lambda, and its joint choices."""
        return None if self.relaxed_curves is None else self.relaxed_curves[self.measure]

    @property
    def chooser(self) -> Curve:
        """The curve behind s="lambda_min" and s="lambda_1se"."""
        return self.relaxed or self.curves[self.measure]

    @property
    def held_out(self) -> Floats | None:
        """With keep=True, the held-out links, offset included: ([rounds,] n, [K,] L)."""
        return None if self.kept is None else self.kept.in_user_shape(self.kept.links)

    def coef(self, s: Any = "lambda_1se", *, gamma: Any = None) -> Floats:
        """Return the dense coefficients at s, intercept first."""
        s, gamma = self._model(s, gamma)
        return self.fit.coef(s, gamma=gamma)

    def coef_table(
        self, s: Any = "lambda_1se", *, gamma: Any = None, zeros: bool = False
    ) -> CoefTable:
        """Return the named coefficients at s, with odds ratios for binomial."""
        s, gamma = self._model(s, gamma)
        return self.fit.coef_table(s, gamma=gamma, zeros=zeros)

    def nonzero(self, s: Any = "lambda_1se") -> Any:
        """Return the columns that have a coefficient at s."""
        return self.fit.nonzero(self._model(s, None)[0])

    def predict(
        self,
        newx: Any,
        s: Any = "lambda_1se",
        *,
        type: str = "link",
        offset: Any = None,
        gamma: Any = None,
        threshold: float | None = None,
    ) -> NDArray[Any]:
        """Return the "link", "response" or "class" of each row of newx, from the full fit."""
        s, gamma = self._model(s, gamma)
        return self.fit.predict(newx, s, type=type, offset=offset, gamma=gamma, threshold=threshold)

    def assess(
        self,
        newx: Any = None,
        y: Any = None,
        s: Any = "lambda_1se",
        *,
        weights: Any = None,
        offset: Any = None,
        gamma: Any = None,
        threshold: float | None = None,
    ) -> Report | RegressionReport:
        """Report on the model at s: on new data, or with none on the held-out predictions."""
        s, gamma = self._model(s, gamma)
        if newx is not None:
            return assess_fit(
                self.fit,
                newx,
                y,
                s,
                weights=weights,
                offset=offset,
                gamma=gamma,
                threshold=threshold,
            )
        if y is not None or weights is not None or offset is not None:
            raise ValueError("y, weights and offset describe new data, so newx is required too")
        if self.kept is None:
            raise ValueError(
                "this result holds no held-out predictions: call cv_glmnet with keep=True, "
                "or pass newx and y to assess new data"
            )
        s, gamma = as_number(s, "s"), as_number(gamma, "gamma")
        self.fit.coef(s, gamma=gamma)  # Raises if there is no such model.
        points = Grid(self.lambdas.tolist(), self.fit.null_above).locate(s)
        return self.kept.assess(points, gamma, threshold)

    def with_prevalence(self, rate: Any) -> GlmnetCV:
        """Return a copy whose intercepts, and held-out links, suit a population with this rate.

        The curves, and so the chosen lambdas, still describe the training rows.
        """
        fit = self.fit.with_prevalence(rate)
        shift = fit.penalised.intercepts[0] - self.fit.penalised.intercepts[0]
        others = self.by_alpha and {a: cv.with_prevalence(rate) for a, cv in self.by_alpha.items()}
        return replace(self, fit=fit, by_alpha=others, kept=self.kept and self.kept.shifted(shift))

    def plot(self, ax: Any = None, *, measure: str | None = None) -> Any:
        """Draw a measure against lambda, with its errors and both choices. Return the axes."""
        measure = self.measure if measure is None else as_choice(measure, "measure", [*self.curves])
        return plot_cv(self, measure, ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit and the curves, without any training rows, as JSON for lambdapath.load."""
        save(self, path)

    def _model(self, s: Any, gamma: Any) -> tuple[Any, Any]:
        """Return s and gamma with names replaced by their values."""
        if isinstance(gamma, str):
            gamma = self._named(gamma, "gamma", "gamma")
        if isinstance(s, str):
            value = self._named(s, "s", "lambda")
            return value, getattr(self.chooser, f"gamma_{s[-3:]}") if gamma is None else gamma
        if isinstance(s, (list, tuple)):
            s = [self._named(each, "s", "lambda") if isinstance(each, str) else each for each in s]
        return s, 1.0 if gamma is None else gamma

    def _named(self, given: str, argument: str, stem: str) -> float:
        name = given.replace(".", "_")
        if name not in (f"{stem}_1se", f"{stem}_min"):
            raise ValueError(
                f'{argument} must be "{stem}_1se", "{stem}_min" or a number, not {given!r}'
            )
        return float(getattr(self.chooser, name))

    def __repr__(self) -> str:
        curve = self.chooser
        lines = [
            f"Cross-validated {self.fit.family} path, alpha = {self.alpha:g}",
            f"Measure: {MEASURES[self.measure].label}, over {curve.n_folds} folds",
            "",
            self._choice_table(),
        ]
        n_skipped = np.isnan(curve.cvm).any(axis=0).sum() if self.relaxed else 0
        if n_skipped:
            lines += [
                "",
                f"At {n_skipped} lambdas a refit has no finite solution, on all rows or in a fold.",
                "There, gammas below 1 were left out of the choice.",
            ]
        if self.by_alpha:
            best = {alpha: cv.chooser.at("min") for alpha, cv in self.by_alpha.items()}
            columns = [
                ("Alpha", [f"{alpha:g}" for alpha in best]),
                (f"Best {self.measure}", [f"{cvm:.4g}" for cvm, _ in best.values()]),
                ("SE", [f"{cvsd:.4g}" for _, cvsd in best.values()]),
            ]
            lines += ["", format_table(columns)]
        return "\n".join(lines)

    def _choice_table(self) -> str:
        curve = self.chooser
        places = curve.choices.values()
        columns = [
            ("", [f"lambda_{rule}" for rule in curve.choices]),
            ("Lambda", [f"{self.lambdas[point]:.4g}" for _, point in places]),
            ("Index", [str(point) for _, point in places]),
            ("Df", [str(self.fit.df[point]) for _, point in places]),
        ]
        if curve.gammas is not None:
            columns.append(("Gamma", [f"{curve.gammas[row]:g}" for row, _ in places]))
        for name, each in (self.relaxed_curves or self.curves).items():
            for heading, values in ((name, each.cvm), ("SE", each.cvsd)):
                columns.append((heading, [f"{np.atleast_2d(values)[at]:.4g}" for at in places]))
        return format_table(columns)
