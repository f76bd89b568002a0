"""ROC, precision-recall and calibration curves of any model, and the choice of a threshold."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _engine, _plots
from ._fit import glmnet
from ._inputs import Floats, as_choice, as_integer, as_number
from ._outcomes import Outcomes, from_probabilities
from ._ranking import Ranking, class_weights

# A rate or a cost that is a sum of weights may miss its exact value by this much, relatively.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class RocCurve:
    """The rates of predicting the event where probability >= each threshold, from inf down."""

    fpr: Floats
    tpr: Floats
    thresholds: Floats
    auc: float
    event: Any
    n_missing: int

    def plot(self, ax: Any = None, *, label: str | None = None) -> Any:
        """Draw the curve and return the axes. `label` tells models on the same axes apart."""
        return _plots.plot_roc(self, ax, label)


@dataclass(frozen=True, eq=False)
class PrecisionRecallCurve:
    """Precision (PPV) and recall (1 - FNR) at each distinct probability, from the highest down."""

    precision: Floats
    recall: Floats
    thresholds: Floats
    pr_auc: float
    event: Any
    n_missing: int

    def plot(self, ax: Any = None, *, label: str | None = None) -> Any:
        """Draw the curve and return the axes. `label` tells models on the same axes apart."""
        return _plots.plot_precision_recall(self, ax, label)


@dataclass(frozen=True, eq=False)
class CalibrationCurve:
    """The mean `predicted` probability, `observed` event rate and `weight` of each occupied bin.

    intercept, slope: of the logistic regression of y on logit(probability); 0 and 1 are ideal.
        It leaves out the `n_certain` rows of probability 0 or 1, which have no logit. Both are NaN
        if it has no finite solution: the other probabilities are all equal, or separate y.
    """

    predicted: Floats
    observed: Floats
    weight: Floats
    intercept: float
    slope: float
    event: Any
    n_missing: int
    n_certain: int

    def plot(self, ax: Any = None, *, label: str | None = None) -> Any:
        """Draw the curve and return the axes. `label` tells models on the same axes apart."""
        return _plots.plot_calibration(self, ax, label)


def roc(y: Any, probability: Any, weights: Any = None, *, event: Any = None) -> RocCurve:
    """Return the ROC curve, from (0, 0) to (1, 1). The arguments are those of assess."""
    outcomes, event = _two_classes(y, probability, weights, event)
    ranking = _ranked(outcomes)
    thresholds, true, false = _counts(ranking)
    auc = float(ranking.auc()[0])
    return RocCurve(false / false[-1], true / true[-1], thresholds, auc, event, outcomes.n_missing)


def precision_recall(
    y: Any, probability: Any, weights: Any = None, *, event: Any = None
) -> PrecisionRecallCurve:
    """Return the precision-recall curve. The arguments are those of assess."""
    outcomes, event = _two_classes(y, probability, weights, event)
    ranking = _ranked(outcomes)
    thresholds, true, false = (values[1:] for values in _counts(ranking))
    area = float(ranking.average_precision()[0])
    return PrecisionRecallCurve(
        true / (true + false), true / true[-1], thresholds, area, event, outcomes.n_missing
    )


def calibration(
    y: Any,
    probability: Any,
    weights: Any = None,
    *,
    event: Any = None,
    n_bins: int = 10,
    strategy: str = "quantile",
) -> CalibrationCurve:
    """Compare predicted with observed rates, in bins and by a logistic regression.

    strategy: "quantile" for bins of equal weight, as far as ties allow, or "uniform" for bins of
        equal width. The other arguments are those of assess.
    """
    n_bins = as_integer(n_bins, "n_bins")
    if n_bins < 1:
        raise ValueError(f"n_bins must be at least 1, not {n_bins}")
    strategy = as_choice(strategy, "strategy", ("quantile", "uniform"))
    outcomes, event = _two_classes(y, probability, weights, event)
    values, inverse = np.unique(outcomes.predicted[:, 0], return_inverse=True)
    pairs = class_weights(outcomes.y[:, 0], outcomes.weights)
    events, others = np.array([np.bincount(inverse, pairs.real), np.bincount(inverse, pairs.imag)])
    mass = events + others
    place = values if strategy == "uniform" else (mass.cumsum() - mass / 2) / mass.sum()
    bins = np.maximum(np.ceil(place * n_bins * (1 - _ROUNDING)), 1)
    starts = np.flatnonzero(np.diff(bins, prepend=0))
    weight, predicted, observed = np.add.reduceat([mass, mass * values, events], starts, axis=1)
    has_logit = (values > 0) & (values < 1)
    intercept, slope = _calibration_line(values[has_logit], others[has_logit], events[has_logit])
    return CalibrationCurve(
        predicted=predicted / weight,
        observed=observed / weight,
        weight=weight * outcomes.unit,
        intercept=intercept,
        slope=slope,
        event=event,
        n_missing=outcomes.n_missing,
        n_certain=int(np.count_nonzero(~has_logit[inverse])),
    )


def _calibration_line(values: Floats, others: Floats, events: Floats) -> list[float]:
    if len(values) < 2 or not (others.any() and events.any()):
        return [np.nan, np.nan]
    logit = np.log(values) - np.log1p(-values)
    counts = np.column_stack([others, events])
    try:
        fit = glmnet(logit[:, None], counts, family="binomial", lambdas=[0.0], tol=1e-8)
    except _engine.SeparationError:
        return [np.nan, np.nan]
    return [float(value) for value in fit.coef(0.0)]


def choose_threshold(
    y: Any,
    probability: Any,
    weights: Any = None,
    *,
    false_positive_cost: float | None = None,
    false_negative_cost: float | None = None,
    max_fpr: float | None = None,
    max_fnr: float | None = None,
    event: Any = None,
) -> float:
    """Return the threshold that does best on these rows, for `probability >= threshold`.

    By default it has the least total cost, each kind of error costing 1 unless given. With max_fnr
    it has the fewest false positives within that cap, and with max_fpr the fewest false negatives.
    It lies midway between two probabilities, so that rounding moves no row across it.
    """
    has_cost = false_positive_cost is not None or false_negative_cost is not None
    if has_cost + (max_fpr is not None) + (max_fnr is not None) > 1:
        raise ValueError("choose a threshold by one rule: the costs, max_fpr or max_fnr")
    outcomes, _ = _two_classes(y, probability, weights, event)
    thresholds, true, false = _counts(_ranked(outcomes))
    missed = true[-1] - true
    if max_fnr is not None:
        cost = np.where(_within(missed, true[-1], max_fnr, "max_fnr"), false, np.inf)
        best = np.flatnonzero(cost == cost.min())[-1]  # Of equals, the one that misses least.
    elif max_fpr is not None:
        best = np.where(_within(false, false[-1], max_fpr, "max_fpr"), missed, np.inf).argmin()
    else:
        costs = np.array(
            [
                _cost(false_positive_cost, "false_positive_cost"),
                _cost(false_negative_cost, "false_negative_cost"),
            ]
        )
        cost = np.einsum("e,et->t", costs / costs.max(), [false, missed])
        best = (cost <= cost.min() * (1 + _ROUNDING)).argmax()
    return _between(thresholds, int(best))


def _cost(given: float | None, name: str) -> float:
    cost = 1.0 if given is None else as_number(given, name)
    if not 0 < cost < np.inf:
        raise ValueError(f"{name} must be positive and finite, not {cost}")
    return cost


def _within(errors: Floats, total: float, given: float, name: str) -> Any:
    cap = as_number(given, name)
    if not 0 <= cap <= 1:
        raise ValueError(f"{name} must be a rate in [0, 1], not {cap}")
    return errors <= cap * total * (1 + _ROUNDING)


def _between(thresholds: Floats, position: int) -> float:
    """Return a value that splits the rows as thresholds[position] does, away from any of them."""
    if position == 0 and thresholds[1] == 1:
        return np.inf
    upper = min(thresholds[position], 1.0)
    lower = thresholds[position + 1] if position + 1 < len(thresholds) else 0.0
    middle = (upper + lower) / 2
    return float(middle if middle > lower else upper)


def _two_classes(y: Any, probability: Any, weights: Any, event: Any) -> tuple[Outcomes, Any]:
    outcomes = from_probabilities(y, probability, weights, event)
    if outcomes.classes is None or len(outcomes.classes) > 2:
        raise ValueError(
            "probability has more than two classes, but curves and thresholds need two; "
            "for one class against the rest, pass y == label and that label's column"
        )
    return outcomes, outcomes.classes.tolist()[1]


def _ranked(outcomes: Outcomes) -> Ranking:
    return Ranking(outcomes.predicted.T, class_weights(outcomes.y[:, 0], outcomes.weights))


def _counts(ranking: Ranking) -> tuple[Floats, Floats, Floats]:
    """Return inf and the distinct scores, with the true and the false positives at each."""
    cuts = np.append(True, ranking.is_cut[0])
    return np.append(np.inf, ranking.scores[0])[cuts], ranking.true[0, cuts], ranking.false[0, cuts]
