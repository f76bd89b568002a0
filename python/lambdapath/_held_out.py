"""The held-out predictions that cv_glmnet keeps on request, and the report on them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ._folds import Folds
from ._inputs import Floats
from ._ranking import Ranking, class_weights, has_both_classes
from ._report import RegressionReport, Report, assess_links
from ._response import Response


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Each row's links from the fold that tested it, with the truth to judge them by.

    links: (rounds, n, K, L), NaN where a round did not test a row.
    refit_links: the same for the unpenalised refits of a relaxed fit, or None.
    """

    family: str
    response: Response
    folds: Folds
    links: Floats
    refit_links: Floats | None

    def shifted(self, shift: Floats) -> HeldOut:
        """Return the rows as a sample from a population in which the links are `shift` (K,) more.

        Such a population has e^shift times as much of each class, so the weights change with it.
        """
        y, weights = self.response.y, self.response.weights
        counts = y * np.exp(shift)
        totals = counts.sum(axis=1) + (1 - y[:, 0] if self.family == "binomial" else 0)
        weights = totals if weights is None else totals * (weights / weights.max())
        return replace(
            self,
            response=Response(
                counts / totals[:, None], weights / weights.mean(), self.response.classes
            ),
            links=self.links + shift[:, None],
            refit_links=None if self.refit_links is None else self.refit_links + shift[:, None],
        )

    def assess(
        self, points: list[tuple[int, float]], gamma: float, threshold: float | None
    ) -> Report | RegressionReport:
        """Judge the model that blends `points`, which are (position on the path, weight) pairs."""
        link = _blend(self.links, points)
        if gamma != 1 and self.refit_links is not None:
            blended = gamma * link + (1 - gamma) * _blend(self.refit_links, points)
            if np.isnan(blended).sum() > np.isnan(link).sum():
                raise ValueError("a fold has no finite refit at this s, so gamma must be 1")
            link = blended
        y, weights = self.response.y, self.response.weights
        weights = np.ones(len(y)) if weights is None else weights
        is_tested = ~np.isnan(link[..., 0])
        times, rows = is_tested.sum(axis=0), np.nonzero(is_tested)[1]
        pooled = Response(y[rows], weights[rows] / times[rows], self.response.classes)
        report = assess_links(self.family, pooled, link[is_tested], threshold)
        report = replace(report, n=self.folds.n_tested, n_missing=len(y) - self.folds.n_tested)
        if isinstance(report, Report) and self.family == "binomial":
            return replace(report, fold_auc=self._fold_auc(link[..., 0], weights / weights.max()))
        return report

    def _fold_auc(self, link: Floats, weights: Floats) -> float:
        areas, totals = [], []
        for round_, rows in zip(self.folds.rounds, self.folds.tested, strict=True):
            pairs = class_weights(self.response.y[rows, 0], weights[rows])
            if has_both_classes(pairs):
                areas.append(Ranking(link[round_, rows][None], pairs).auc()[0])
                totals.append(weights[rows].sum())
        return float(np.average(areas, weights=totals)) if areas else np.nan

    def in_user_shape(self, links: Floats) -> Floats:
        """Drop the axis of rounds if there is one round, and that of classes if there is one."""
        links = links if self.family == "multinomial" else links[:, :, 0]
        return links if len(links) > 1 else links[0]


def _blend(links: Floats, points: list[tuple[int, float]]) -> Any:
    return sum(weight * links[..., point] for point, weight in points)
