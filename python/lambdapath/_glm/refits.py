"""Inference that needs further fits: profile intervals and the analysis of deviance."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import pairwise

import numpy as np
lazy import scipy.optimize
lazy import scipy.special

from .. import _engine
from .._inputs import Floats
from .likelihood import Estimate, Likelihood
from .tables import Anova

# The ends of a profile interval are found to this share of a standard error.
_PROFILE_TOL = 1e-7
_MAX_WIDENINGS = 60


def profile_interval(
    data: Likelihood, best: Estimate, root: Floats, slots: Sequence[int], slot: int, cutoff: float
) -> Floats:
    """Return the two values of a coefficient at which the refitted objective rises by cutoff^2.

    root: the root of the covariance. slots: all those in the model.
    """
    whole = data.basis(slots) if data.firth else None
    free = data.basis(other for other in slots if other != slot)
    error = np.hypot.reduce(root[slot])
    direction = root @ (root[slot] / error)  # How the others follow, to first order.

    def rise(distance: float) -> float:
        refit = data.maximise(free, whole=whole, start=best.coefficients + distance * direction)
        return float(np.sqrt(max(refit.objective - best.objective, 0)))

    distances = np.array([_distance_to(cutoff, rise, side) for side in (-1, 1)])
    return np.asarray(best.coefficients[slot] + error * distances)


def _distance_to(cutoff: float, rise: Callable[[float], float], side: int) -> float:
    """Solve rise(d) = cutoff for d on one side of 0. rise(d) is close to |d|."""
    excess = cache(lambda distance: (rise(side * distance) if distance else 0.0) - cutoff)
    inner, outer = 0.0, min(cutoff, 2.0)
    for _ in range(_MAX_WIDENINGS):
        if excess(outer) >= 0:
            return side * float(scipy.optimize.brentq(excess, inner, outer, xtol=_PROFILE_TOL))
        inner, outer = outer, outer * 1.5
    raise _engine.ConvergenceError("the likelihood is too flat to end a profile interval")


def sequential_fits(
    data: Likelihood, best: Estimate, slots: Sequence[int], ends: Sequence[int]
) -> tuple[list[int], list[float]]:
    """Return the rank and objective of the models whose slots lie below each of `ends`."""
    whole = data.basis(slots)
    ranks = [int(rank) for rank in np.searchsorted(slots, ends)]
    objectives = {len(slots): best.objective}
    start = None
    for rank in sorted(set(ranks) - {len(slots)}):
        refit = data.maximise(whole.first(rank), whole=whole, start=start)
        objectives[rank] = refit.objective
        start = None if data.family == "gaussian" else refit.coefficients  # One step from anywhere.
    return ranks, [objectives[rank] for rank in ranks]


def deviance_table(
    labels: list[str], residual_df: Sequence[int], deviances: Sequence[float], *, f_test: bool
) -> Anova:
    """Test each model against the one before. An F test scales by the largest model's variance."""
    df = np.array([np.nan, *(before - after for before, after in pairwise(residual_df))])
    drop = np.append(np.nan, -np.diff(deviances))
    largest = int(np.argmin(residual_df))
    with np.errstate(divide="ignore", invalid="ignore"):  # No test has 0 degrees of freedom.
        mean_drop = np.where(df != 0, drop / df, np.nan)
        if f_test:
            ratio = mean_drop * residual_df[largest] / deviances[largest]
            p_values = scipy.special.fdtrc(np.abs(df), residual_df[largest], ratio)
        else:
            p_values = scipy.special.chdtrc(np.abs(df), np.maximum(mean_drop, 0) * np.abs(df))
    test = "F" if f_test else "Chi"
    return Anova(labels, df, drop, np.array(residual_df), np.array(deviances), p_values, test)
