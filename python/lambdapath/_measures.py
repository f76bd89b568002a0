"""The measures of prediction quality, each written once for cross-validation and reports."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from textwrap import fill
from typing import Literal, overload

import numpy as np

from ._families import check_family
from ._inputs import Floats, as_flag
from ._ranking import Ranking


@dataclass(frozen=True)
class Measure:
    """What a measure is, and when to use it.

    proper: whether it is a proper scoring rule, which true probabilities (or means) do best on.
    """

    label: str
    proper: bool
    higher_is_better: bool
    good_for: str
    avoid_if: str


MEASURES = {
    "deviance": Measure(
        "Deviance",
        proper=True,
        higher_is_better=False,
        good_for="probabilities or means you can rely on; it uses the data most efficiently",
        avoid_if="only the predicted class matters, or a few mislabelled rows would dominate",
    ),
    "class": Measure(
        "Misclassification error",
        proper=False,
        higher_is_better=False,
        good_for="hard decisions in which every kind of error costs the same",
        avoid_if="classes are imbalanced, or you need probabilities or a ranking",
    ),
    "auc": Measure(
        "AUC",
        proper=False,
        higher_is_better=True,
        good_for="ranking events above non-events, whatever the class balance",
        avoid_if="you need calibrated probabilities: it sees only their order",
    ),
    "mse": Measure(
        "Mean squared error",
        proper=True,
        higher_is_better=False,
        good_for="calibration, with a bounded loss on classes, where it is the Brier score",
        avoid_if="events are rare: predicting the base rate already scores near 0",
    ),
    "mae": Measure(
        "Mean absolute error",
        proper=False,
        higher_is_better=False,
        good_for="the typical size of an error, with little pull from outliers",
        avoid_if="you need probabilities: it rewards overconfidence",
    ),
    "pr_auc": Measure(
        "PR-AUC",
        proper=False,
        higher_is_better=True,
        good_for="finding rare events at the top of a ranking; it is the average precision",
        avoid_if="you compare data sets with different event rates, or folds hold few events",
    ),
}

# The first of each family is its default.
_OFFERED = {
    "binomial": ("deviance", "class", "auc", "mse", "mae", "pr_auc"),
    "multinomial": ("deviance", "class", "mse", "mae"),
    "gaussian": ("mse", "deviance", "mae"),
    "poisson": ("deviance", "mse", "mae"),
}


class MeasureGuide(dict[str, Measure]):
    """Measures by name, printed as a short guide."""

    def __repr__(self) -> str:
        return "\n".join(
            f"{name}: {each.label}; {'higher' if each.higher_is_better else 'lower'} is better; "
            f"{'a' if each.proper else 'not a'} proper scoring rule\n"
            + fill(f"Good for {each.good_for}.", 88, initial_indent="  ", subsequent_indent="  ")
            + f"\n  Avoid if {each.avoid_if}."
            for name, each in self.items()
        )


@overload
def measures(family: str = ..., *, describe: Literal[False] = ...) -> tuple[str, ...]: ...
@overload
def measures(family: str = ..., *, describe: Literal[True]) -> MeasureGuide: ...
def measures(family: str = "binomial", *, describe: bool = False) -> tuple[str, ...] | MeasureGuide:
    """Return the names of the measures that cv_glmnet offers for `family`, the default first.

    With describe=True, return a dict that says of each what it is good for, when to avoid it,
    and whether it is a proper scoring rule.
    """
    names = _OFFERED[check_family(family)]
    if as_flag(describe, "describe"):
        return MeasureGuide({name: MEASURES[name] for name in names})
    return names


class Predictions:
    """The links (n, K, M) of M models on rows with response y (n, K). Each loss is (n, M).

    Losses come from the link, so they stay exact where a probability rounds to 0 or 1.
    """

    def __init__(self, family: str, y: Floats, link: Floats) -> None:
        self.family = family
        self.y = y[:, :, None]
        self.link = link

    @cached_property
    def residual(self) -> Floats:
        """The mean less y. NumPy's vectorised exp is several times faster than SciPy's expit."""
        if self.family == "gaussian":
            return self.link - self.y
        if self.family == "binomial":
            mean = 1 / (1 + np.exp(-self.link))
        elif self.family == "poisson":
            mean = np.exp(self.link)
        else:
            mean = np.exp(self.log_shares)
        residual: Floats = mean - self.y
        return residual

    @cached_property
    def log_shares(self) -> Floats:
        """The log of the probability of each multinomial class."""
        shifted: Floats = self.link - self.link.max(axis=1, keepdims=True)
        shifted -= np.log(np.exp(shifted).sum(axis=1, keepdims=True))
        return shifted

    def squared_error(self) -> Floats:
        return _over_classes(np.square(self.residual))

    def absolute_error(self) -> Floats:
        return _over_classes(np.abs(self.residual))

    def misclassified(self) -> Floats:
        """The share of each row that lies outside its predicted class."""
        y = self.y[:, :, 0]
        if self.family == "binomial":
            return np.abs((self.link[:, 0] >= 0) - y)
        return 1 - np.take_along_axis(y, self.link.argmax(axis=1), axis=1)

    def deviance(self) -> Floats:
        if self.family == "gaussian":
            return self.squared_error()
        if self.family == "poisson":
            return _poisson_deviance(self.y[:, 0], self.link[:, 0])
        if self.family == "binomial":
            return _binomial_deviance(self.y[:, 0], self.link[:, 0])
        return 2 * (_over_classes(_x_log_x(self.y)) - _over_classes(self.y * self.log_shares))


def _over_classes(values: Floats) -> Floats:
    return values[:, 0] if values.shape[1] == 1 else values.sum(axis=1)


def _x_log_x(x: Floats) -> Floats:
    product: Floats = x * np.log(x + (x == 0))
    return product


def _binomial_deviance(y: Floats, link: Floats) -> Floats:
    """2 [log(1 + e^link) - y link] less its minimum, in a form that never overflows or cancels."""
    loss: Floats = np.maximum(link, 0)
    loss -= y * link
    loss += np.log1p(np.exp(-np.abs(link)))
    if (y * (1 - y)).any():
        loss += _x_log_x(y) + _x_log_x(1 - y)
    loss *= 2
    return loss


def _poisson_deviance(y: Floats, link: Floats) -> Floats:
    """2 y (e^d - 1 - d) with d = link - log y, which does not cancel for huge counts."""
    counted = y[:, 0] > 0
    gap = link[counted] - np.log(y[counted])
    loss = np.empty_like(link)
    loss[counted] = 2 * y[counted] * (np.expm1(gap) - gap)
    loss[~counted] = 2 * np.exp(link[~counted])
    return loss


# Means over rows: a set of rows is summarised by sums, which add across chunks of it.
ROW_LOSSES: dict[str, Callable[[Predictions], Floats]] = {
    "deviance": Predictions.deviance,
    "class": Predictions.misclassified,
    "mse": Predictions.squared_error,
    "mae": Predictions.absolute_error,
}

# Functions of the order of a whole set of rows.
RANK_SCORES: dict[str, Callable[[Ranking], Floats]] = {
    "auc": Ranking.auc,
    "pr_auc": Ranking.average_precision,
}
