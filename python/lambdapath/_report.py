"""One report on a model's predictions: the cross-validation measures, and the errors by kind."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._coef_table import format_table
from ._families import CLASSIFIERS, class_index
from ._inputs import Floats, as_number
from ._measures import ROW_LOSSES, Predictions
from ._outcomes import Outcomes, align, from_probabilities, require
from ._ranking import Ranking, class_weights, has_both_classes
from ._response import Response, encode_response
lazy from ._path import GlmnetPath

# Stands in for the link of a probability of 0 or 1: exp(-800) is exactly 0, and 0 * 800 is too.
_CERTAIN = 800.0


@dataclass(frozen=True, eq=False, repr=False)
class RegressionReport:
    """The weighted means of the measures over `n` rows; `n_missing` more had no prediction."""

    deviance: float
    mse: float
    mae: float
    n: int
    n_missing: int

    def __repr__(self) -> str:
        figures = [("Deviance", self.deviance), ("MSE", self.mse), ("MAE", self.mae)]
        lines = [f"{name:<10}{value:.5g}" for name, value in figures]
        return "\n".join([_row_count(self.n, self.n_missing), "", *lines])


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """How a classifier did on `n` rows; `n_missing` more had no prediction and count nowhere.

    confusion: the weight of the rows of each true class (row) given each class (column), in the
        order of `classes`. Of two classes the second is the event.
    class_shares: the weighted share of the rows in each true class.
    fpr, fnr, ppv, npv: NaN where there is no denominator. With no event, as for multinomial, each
        is an array of one class against the rest, and auc and pr_auc are means over classes.
    fold_auc: for held-out predictions, the average over folds; `auc` pools them.
    """

    deviance: float
    mse: float
    mae: float
    error: float
    auc: float
    pr_auc: float
    accuracy: float
    fpr: Any
    fnr: Any
    ppv: Any
    npv: Any
    confusion: NDArray[Any]
    classes: NDArray[Any]
    class_shares: Floats
    threshold: float | None
    n: int
    n_missing: int
    fold_auc: float | None = None

    @property
    def base_rate(self) -> float:
        """The accuracy of always guessing the commonest class."""
        return float(self.class_shares.max())

    @property
    def event(self) -> Any:
        """The label that counts as positive, or None if each class has its turn."""
        return None if self.threshold is None else self.classes.tolist()[1]

    def __repr__(self) -> str:
        heading = _row_count(self.n, self.n_missing)
        if self.threshold is not None:
            heading += f"\nEvent: {self.event!r}, predicted at probability >= {self.threshold:.4g}"
        return "\n\n".join([heading, self._table(), self._figures()])

    def _table(self) -> str:
        labels = [str(label) for label in self.classes]
        style = "d" if self.confusion.dtype.kind == "i" else ".6g"
        columns = [("True \\ predicted", labels)]
        for label, counts in zip(labels, self.confusion.T, strict=True):
            columns.append((label, [format(count, style) for count in counts]))
        if self.threshold is None:
            for name in ("fpr", "fnr", "ppv", "npv"):
                columns.append((name.upper(), [f"{rate:.4f}" for rate in getattr(self, name)]))
        return format_table(columns)

    def _figures(self) -> str:
        figures = [
            ("Accuracy", self.accuracy, f"against a base rate of {self.base_rate:.4f}"),
            ("Error", self.error, ""),
        ]
        auc_note = pr_note = "mean of each class against the rest"
        if self.threshold is not None:
            figures += [
                ("FPR", self.fpr, "of non-events were called events"),
                ("FNR", self.fnr, "of events were missed"),
                ("PPV", self.ppv, "of predicted events were events"),
                ("NPV", self.npv, "of predicted non-events were non-events"),
            ]
            auc_note = ""
            pr_note = f"against an event rate of {self.class_shares[1]:.4f}"
        if self.fold_auc is not None:
            auc_note = f"pooled; the average over folds is {self.fold_auc:.4f}"
        figures += [
            ("AUC", self.auc, auc_note),
            ("PR-AUC", self.pr_auc, pr_note),
            ("Deviance", self.deviance, ""),
            ("MSE", self.mse, "the Brier score"),
            ("MAE", self.mae, ""),
        ]
        return "\n".join(f"{name:<9}{value:7.4f}  {note}".rstrip() for name, value, note in figures)


def _row_count(n: int, n_missing: int) -> str:
    return f"{n} rows" + (f" ({n_missing} more have no prediction)" if n_missing else "")


def assess(
    y: Any,
    probability: Any,
    weights: Any = None,
    threshold: float = 0.5,
    *,
    event: Any = None,
    classes: Any = None,
) -> Report:
    """Judge the probabilities of any classifier against the labels or count columns in y.

    probability: that of the event in each row, or a column for each class. Rows with NaN or None
        are counted in n_missing and left out of every figure.
    threshold: the event is predicted where its probability is at least this. With more than two
        classes the most probable is predicted.
    event: the label that counts as positive. The default is the second in sorted order.
    classes: the label of each column of probability, if not the sorted labels of y.
    """
    outcomes = from_probabilities(y, probability, weights, event, classes)
    truth, predicted = outcomes.y, outcomes.predicted
    cut = as_number(threshold, "threshold")
    is_binary = predicted.shape[1] == 1
    if not (0 <= cut <= 1 or cut == np.inf):
        raise ValueError(f"threshold must lie in [0, 1], or be inf for no events, not {cut}")
    if not is_binary and cut != 0.5:
        raise ValueError("threshold applies to two classes; of more, the most probable is taken")
    with np.errstate(divide="ignore"):
        link = np.log(predicted) - (np.log1p(-predicted) if is_binary else 0)
    family = "binomial" if is_binary else "multinomial"
    predictions = Predictions(family, truth, link.clip(-_CERTAIN, _CERTAIN)[:, :, None])
    predictions.residual = (predicted - truth)[:, :, None]
    means = _mean_losses(predictions, outcomes.weights)
    if ((link == -np.inf) & (truth > 0)).any() or ((link == np.inf) & (truth < 1)).any():
        means["deviance"] = np.inf
    chosen = predicted[:, 0] >= cut if is_binary else predicted.argmax(axis=1)
    return _classifier_report(outcomes, predicted, chosen, cut if is_binary else None, means)


def assess_fit(
    fit: GlmnetPath,
    newx: Any,
    y: Any,
    s: Any,
    *,
    weights: Any = None,
    offset: Any = None,
    gamma: float = 1.0,
    threshold: float | None = None,
) -> Report | RegressionReport:
    """Judge one model of a path on new data, whose y may hold any of the fit's classes."""
    link = fit.predict(newx, as_number(s, "s"), offset=offset, gamma=as_number(gamma, "gamma"))
    response = encode_response(y, fit.family, weights, classes=fit.classes)
    return assess_links(fit.family, response, link, threshold)


def assess_links(
    family: str, response: Response, link: Floats, threshold: float | None = None
) -> Report | RegressionReport:
    """Judge links, (n,) or (n, K). Unlike probabilities, they keep their order at any size."""
    outcomes = align(response, link[:, None] if link.ndim == 1 else link, "newx")
    link = outcomes.predicted
    if family == "poisson":
        require(response.y >= 0, response.y, "y must not be negative for the poisson family")
    predictions = Predictions(family, outcomes.y, link[:, :, None])
    means = _mean_losses(predictions, outcomes.weights)
    if family not in CLASSIFIERS:
        if threshold is not None:
            raise ValueError(f"threshold applies to binomial fits only, not to {family} ones")
        return RegressionReport(**means, n=outcomes.n, n_missing=outcomes.n_missing)
    if family == "multinomial":
        chosen = class_index(family, link, threshold)
        return _classifier_report(outcomes, predictions.log_shares[:, :, 0], chosen, None, means)
    chosen = class_index(family, link[:, 0], threshold)
    cut = 0.5 if threshold is None else float(threshold)
    return _classifier_report(outcomes, link, chosen, cut, means)


def _mean_losses(predictions: Predictions, weights: Floats) -> dict[str, float]:
    with np.errstate(over="ignore"):
        return {
            name: float(np.average(ROW_LOSSES[name](predictions)[:, 0], weights=weights))
            for name in ("deviance", "mse", "mae")
        }


def _classifier_report(
    outcomes: Outcomes,
    scores: Floats,
    chosen: NDArray[Any],
    threshold: float | None,
    means: dict[str, float],
) -> Report:
    assert outcomes.classes is not None
    y, weights, n_classes = outcomes.y, outcomes.weights, len(outcomes.classes)
    shares = [1 - y[:, 0], y[:, 0]] if y.shape[1] == 1 else y.T
    table = np.array([np.bincount(chosen, weights * share, n_classes) for share in shares], float)
    rankings = (
        Ranking(score[None], pairs)
        for share, score in zip(y.T, scores.T, strict=True)
        if has_both_classes(pairs := class_weights(share, weights))
    )
    areas = [(ranking.auc()[0], ranking.average_precision()[0]) for ranking in rankings]
    auc, pr_auc = np.mean(areas, axis=0).tolist()
    rates = _rates(table)
    return Report(
        deviance=means["deviance"],
        mse=means["mse"],
        mae=means["mae"],
        error=float(table[~np.eye(n_classes, dtype=bool)].sum() / table.sum()),
        auc=auc,
        pr_auc=pr_auc,
        accuracy=float(table.trace() / table.sum()),
        **{name: rate if threshold is None else rate[1].item() for name, rate in rates.items()},
        confusion=_in_given_units(table, outcomes.unit),
        classes=outcomes.classes,
        class_shares=table.sum(axis=1) / table.sum(),
        threshold=threshold,
        n=outcomes.n,
        n_missing=outcomes.n_missing,
    )


def _rates(table: Floats) -> dict[str, Any]:
    """Each class against the rest, by sums alone: a difference would lose a tiny class."""
    other = 1 - np.eye(len(table))
    true_positive, true_negative = table.diagonal(), (other @ table * other).sum(axis=1)
    false_positive, false_negative = (table * other).sum(axis=0), (table * other).sum(axis=1)
    with np.errstate(invalid="ignore"):
        return {
            "fpr": false_positive / (false_positive + true_negative),
            "fnr": false_negative / (false_negative + true_positive),
            "ppv": true_positive / (true_positive + false_positive),
            "npv": true_negative / (true_negative + false_negative),
        }


def _in_given_units(table: Floats, unit: float) -> NDArray[Any]:
    """Undo the scaling of the weights, and return whole counts as integers."""
    with np.errstate(over="ignore"):
        table = table * unit
    whole = table.round()
    is_whole = table.max() < 2**40 and np.allclose(table, whole, rtol=1e-12, atol=0)
    return whole.astype(np.int64) if is_whole else table
