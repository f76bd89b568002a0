"""Cross-validation of a path: one engine call for every fold and alpha, then the scoring."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import _engine
from ._cv_curve import Curve
from ._cv_result import GlmnetCV
from ._fit import Problem, fit_paths, prepare
from ._folds import Folds, make_folds
from ._grid import as_values
from ._held_out import HeldOut
from ._inputs import Floats, Indices, as_choice, as_flag
from ._measures import RANK_SCORES, measures
from ._path import GlmnetPath
from ._scoring import FoldModels, FoldScores, over_folds, over_rows, score_fold

DEFAULT_GAMMAS = (0.0, 0.25, 0.5, 0.75, 1.0)
# As in glmnet: folds with fewer rows than this, on average, give their error row by row.
MIN_GROUPED_ROWS = 3


def cv_glmnet(
    x: Any,
    y: Any,
    *,
    family: str = "gaussian",
    measure: str | Sequence[str] | None = None,
    n_folds: int = 10,
    fold_id: Any = None,
    seed: Any = 0,
    grouped: bool = True,
    keep: bool = False,
    cv: Any = None,
    groups: Any = None,
    repeats: int = 1,
    alpha: Any = 1.0,
    gamma: Any = None,
    weights: Any = None,
    offset: Any = None,
    lambdas: Any = None,
    n_lambda: int = 100,
    lambda_min_ratio: float | None = None,
    standardize: bool = True,
    intercept: bool = True,
    penalty_factor: Any = None,
    lower_limits: Any = -np.inf,
    upper_limits: Any = np.inf,
    exclude: Any = None,
    max_df: int | None = None,
    relax: bool = False,
    type_multinomial: str = "ungrouped",
    tol: float = 1e-3,
    n_threads: int | None = None,
    progress: bool = False,
) -> GlmnetCV:
    """Fit a path to all rows, and choose lambda by cross-validation.

    Every fold is solved at the lambdas of the full fit. Options not listed are those of glmnet.

    measure: one name from measures(family), or a list, whose first chooses lambda.
    n_folds, seed: how many folds to draw, and from what seed. They are stratified for classes.
    fold_id: a fold label for each row, in place of drawn folds.
    cv: a scikit-learn splitter, or a list of (train, test) row positions.
    groups: a label for each row. Rows with the same label stay in the same fold.
    repeats: how many times to draw the folds.
    grouped: take cvsd from the spread over folds (True) or over rows (False).
    keep: keep the held-out links, for `held_out` and `assess()`.
    alpha: a number, or a list to compare on the same folds; the result is that of the best.
    gamma: with relax=True, the blends to try. The default is 0, 0.25, 0.5, 0.75 and 1.
    """
    names = _measure_names(measure, family)
    alphas, one_alpha = as_values(alpha, "alpha")
    gammas = _gammas(gamma, as_flag(relax, "relax"))
    grouped, keep = as_flag(grouped, "grouped"), as_flag(keep, "keep")
    problem = prepare(
        x,
        y,
        family=family,
        weights=weights,
        offset=offset,
        lambdas=lambdas,
        n_lambda=n_lambda,
        lambda_min_ratio=lambda_min_ratio,
        standardize=standardize,
        intercept=intercept,
        penalty_factor=penalty_factor,
        lower_limits=lower_limits,
        upper_limits=upper_limits,
        exclude=exclude,
        max_df=max_df,
        relax=relax,
        type_multinomial=type_multinomial,
        tol=tol,
        n_threads=n_threads,
    )
    _check_lengths(problem)
    data = y if isinstance(x, str) else x
    folds = make_folds(
        problem,
        data,
        n_folds=n_folds,
        fold_id=fold_id,
        seed=seed,
        cv=cv,
        groups=groups,
        repeats=repeats,
    )
    fitted = _fit_folds(problem, list(dict.fromkeys(alphas)), folds, progress)
    judge = _Judge(problem, folds, names, gammas, grouped, keep)
    results = [judge.result(paths[0], paths[1:]) for paths in fitted]
    if one_alpha:
        return results[0]
    best = min(results, key=lambda result: (result.chooser.losses.min(), -result.alpha))
    return replace(best, by_alpha={result.alpha: result for result in results})


def _measure_names(measure: Any, family: str) -> list[str]:
    offered = measures(family)
    if measure is None:
        return [offered[0]]
    given = list(measure) if isinstance(measure, (list, tuple, np.ndarray)) else [measure]
    if not given:
        raise ValueError("measure is an empty list, but must name at least one measure")
    checked = (as_choice(name, f"measure for the {family} family", offered) for name in given)
    return list(dict.fromkeys(map(str, checked)))


def _gammas(gamma: Any, relax: bool) -> list[float]:
    """Return the rising gammas to choose among; none without relaxation."""
    if gamma is None:
        return list(DEFAULT_GAMMAS) if relax else []
    if not relax:
        raise ValueError("gamma blends a path with its refits, so it needs relax=True")
    values = as_values(gamma, "gamma")[0]
    if not all(0 <= value <= 1 for value in values):
        raise ValueError(f"gamma must lie in [0, 1], not {values}")
    return sorted(set(values))


def _check_lengths(problem: Problem) -> None:
    """Folds are drawn from y and weights before the engine has seen them."""
    n_rows = problem.x.shape[0]
    for name, values in (("y", problem.response.y), ("weights", problem.response.weights)):
        if values is not None and len(values) != n_rows:
            raise _engine.InputError(f"{name} has {len(values)} values, but x has {n_rows} rows")


def _fit_folds(
    problem: Problem, alphas: list[float], folds: Folds, progress: bool
) -> list[list[GlmnetPath]]:
    """Fit every path. The engine counts folds from 0; its errors get the user's own labels."""
    try:
        return fit_paths(problem, alphas, folds.left_out, progress=progress)
    except (_engine.InputError, _engine.ConvergenceError) as error:
        message = re.sub(r"\bfold (\d+)", lambda m: folds.name(int(m[1])), str(error), count=1)
        error.args = (message,)
        raise


@dataclass(frozen=True, eq=False)
class _Judge:
    """Turns the paths of one alpha into a result."""

    problem: Problem
    folds: Folds
    names: list[str]
    gammas: list[float]
    grouped: bool
    keep: bool

    def result(self, fit: GlmnetPath, paths: list[GlmnetPath]) -> GlmnetCV:
        blends = sorted({*self.gammas, 1.0})
        # A loss may overflow far out on a path. That model then scores infinity, and loses.
        with np.errstate(over="ignore", invalid="ignore"):
            scored = self._score(paths, blends)
        curves, relaxed = {}, {}
        for name, (mean, error, n_folds) in scored.items():
            cvm, cvsd = mean.reshape(len(blends), -1), error.reshape(len(blends), -1)
            curves[name] = Curve(name, fit.lambdas, cvm[-1], cvsd[-1], n_folds)
            if self.gammas:
                lacking = ~np.array([path.has_refit for path in [fit, *paths]]).all(axis=0)
                cvm[:-1, lacking] = cvsd[:-1, lacking] = np.nan
                tried = slice(len(self.gammas))
                gammas = np.array(self.gammas)
                relaxed[name] = Curve(name, fit.lambdas, cvm[tried], cvsd[tried], n_folds, gammas)
        fold_id = self.folds.fold_id
        result = GlmnetCV(
            fit,
            curves,
            relaxed or None,
            fold_id=fold_id if len(fold_id) > 1 else fold_id[0],
            kept=self._held_out(paths) if self.keep else None,
        )
        if np.isinf(result.chooser.losses.min()):
            cause = "no refit has a finite solution; add 1 to gamma"
            if not np.isfinite(result.cvm).any():
                cause = "it overflows on some held-out row; look for extreme values in x or y"
            raise ValueError(f"measure {result.measure!r} is not finite at any lambda: {cause}")
        return result

    def _score(
        self, paths: list[GlmnetPath], blends: list[float]
    ) -> dict[str, tuple[Floats, Floats, int]]:
        """Return each measure's mean and error for every blend and lambda, and its folds."""
        tested, weights = self.folds.tested, self.problem.response.weights
        largest = 1.0 if weights is None else weights.max()

        def weights_of(rows: Indices) -> Floats:
            return np.ones(len(rows)) if weights is None else weights[rows] / largest

        too_small = sum(map(len, tested)) < MIN_GROUPED_ROWS * len(tested)
        by_row = not self.grouped or too_small or len(tested) <= self.folds.reuse
        scores = [
            score_fold(
                self.problem,
                FoldModels.blended(path, blends),
                rows,
                weights_of(rows),
                self.names,
                with_norms=by_row,
            )
            for path, rows in zip(paths, tested, strict=True)
        ]
        self._require_scores(scores)
        return {
            name: over_rows(scores, name, self.folds.n_tested)
            if by_row and name not in RANK_SCORES
            else over_folds(scores, name, self.folds.reuse)
            for name in self.names
        }

    def _require_scores(self, scores: list[FoldScores]) -> None:
        if not any(fold.weight for fold in scores):
            raise ValueError("no test row of cv has positive weights, so nothing can be scored")
        ranked = [name for name in self.names if name in RANK_SCORES]
        if ranked and not any(fold.ranks for fold in scores):
            raise ValueError(
                f"measure {ranked[0]!r} needs both classes in a held-out fold, but none of the "
                f"{len(scores)} folds has both. Use fewer folds or another measure; "
                "keep=True and assess() give the pooled AUC"
            )

    def _held_out(self, paths: list[GlmnetPath]) -> HeldOut:
        problem = self.problem
        refit_links = self._links(paths, 0.0) if self.gammas else None
        response = problem.response
        owned = replace(
            response,
            y=response.y.copy(),
            weights=None if response.weights is None else response.weights.copy(),
        )
        return HeldOut(problem.family, owned, self.folds, self._links(paths, 1.0), refit_links)

    def _links(self, paths: list[GlmnetPath], gamma: float) -> Floats:
        """Return the held-out links at gamma as (rounds, n, K, L), NaN where there is none."""
        folds = self.folds
        shape = (len(folds.fold_id), *self.problem.response.y.shape, len(paths[0].lambdas))
        links = np.full(shape, np.nan)
        for path, round_, rows in zip(paths, folds.rounds, folds.tested, strict=True):
            for piece, link in FoldModels.blended(path, [gamma]).links(self.problem, rows):
                if gamma != 1 and path.has_refit is not None:
                    link[..., ~path.has_refit] = np.nan
                links[round_, rows[piece]] = link
        return links
