"""Cross-validation of a path: one engine call for every fold and alpha, then the scoring."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import _engine
from ._cv_curve import Curve
from ._cv_result import GlmnetCV
from ._fit import fit_paths, prepare
from ._folds import FoldRequest, make_folds
from ._grid import as_values
from ._inputs import Floats, as_choice, as_flag
from ._measures import RANK_SCORES, ROW_LOSSES, measures
from ._path import GlmnetPath
from ._problem import LocalProblem, Problem
from ._scoring import AUC_ERROR, FoldScores, over_folds, over_rows
from ._trial import LocalTrial, Trial
lazy from ._dask import ChunkedProblem, chunked_trial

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
    request = FoldRequest(
        n_folds=n_folds, fold_id=fold_id, seed=seed, cv=cv, groups=groups, repeats=repeats
    )
    trial = _trial(problem, y if isinstance(x, str) else x, request, keep)
    fitted = _fit_folds(problem, list(dict.fromkeys(alphas)), trial, progress)
    judge = _Judge(trial, names, gammas, grouped)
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


def _trial(problem: Problem, data: Any, request: FoldRequest, keep: bool) -> Trial:
    if isinstance(problem, LocalProblem):
        return LocalTrial(**vars(make_folds(problem, data, request)), problem=problem, keep=keep)
    assert isinstance(problem, ChunkedProblem)
    return chunked_trial(problem, request, keep)


def _fit_folds(
    problem: Problem, alphas: list[float], trial: Trial, progress: bool
) -> list[list[GlmnetPath]]:
    """Fit every path. The engine counts folds from 0; its errors get the user's own labels."""
    try:
        return fit_paths(problem, alphas, trial.left_out, progress=progress)
    except (_engine.InputError, _engine.ConvergenceError) as error:
        message = re.sub(r"\bfold (\d+)", lambda m: trial.name(int(m[1])), str(error), count=1)
        error.args = (message,)
        raise


@dataclass(frozen=True, eq=False)
class _Judge:
    """Turns the paths of one alpha into a result."""

    trial: Trial
    names: list[str]
    gammas: list[float]
    grouped: bool

    def result(self, fit: GlmnetPath, paths: list[GlmnetPath]) -> GlmnetCV:
        blends = sorted({*self.gammas, 1.0})
        # A loss may overflow far out on a path. That model then scores infinity, and loses.
        with np.errstate(over="ignore", invalid="ignore"):
            scored = self._score(paths, blends)
        curves, relaxed = {}, {}
        auc_error = scored.pop(AUC_ERROR)[0].max() if AUC_ERROR in scored else 0.0
        for name, (mean, error, n_folds) in scored.items():
            cvm, cvsd = mean.reshape(len(blends), -1), error.reshape(len(blends), -1)
            binning = float(auc_error) if name == "auc" else 0.0
            curves[name] = Curve(name, fit.lambdas, cvm[-1], cvsd[-1], n_folds, None, binning)
            if self.gammas:
                lacking = ~np.array([path.has_refit for path in [fit, *paths]]).all(axis=0)
                cvm[:-1, lacking] = cvsd[:-1, lacking] = np.nan
                tried = slice(len(self.gammas))
                gammas = np.array(self.gammas)
                relaxed[name] = replace(
                    curves[name], cvm=cvm[tried], cvsd=cvsd[tried], gammas=gammas
                )
        fold_id = self.trial.fold_id
        result = GlmnetCV(
            fit,
            curves,
            relaxed or None,
            fold_id=fold_id if len(fold_id) > 1 else fold_id[0],
            kept=self.trial.held_out(paths),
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
        trial, n_folds = self.trial, len(paths)
        too_small = trial.n_tested * trial.reuse < MIN_GROUPED_ROWS * n_folds
        by_row = not self.grouped or too_small or n_folds <= trial.reuse
        scores = trial.score(paths, blends, self.names, with_norms=by_row)
        self._require_scores(scores)
        binned = [AUC_ERROR] if any(AUC_ERROR in fold.ranks for fold in scores) else []
        return {
            name: over_rows(scores, name, trial.n_tested)
            if by_row and name in ROW_LOSSES
            else over_folds(scores, name, trial.reuse)
            for name in self.names + binned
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
