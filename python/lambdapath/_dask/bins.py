"""Rank scores from histograms of the links, which add across chunks where a sort would not."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._inputs import Floats, Indices
from .._measures import RANK_SCORES
from .._problem import LocalProblem
from .._ranking import Ranking, class_weights, has_both_classes
from .._scoring import AUC_ERROR, FoldModels

N_BINS = 2048
# Bins are even within _CORE standard deviations of the mean, and widen geometrically out to _REACH.
_CORE, _REACH = 0.1, 100.0
_SATURATED = 40.0  # Beyond this link a probability is 0 or 1, so outliers stop counting in the sd.


class TestedRows(NamedTuple):
    """The rows of one chunk that a fold tests, and their weights."""

    problem: LocalProblem
    rows: Indices
    weights: Floats


def link_moments(test: TestedRows, models: FoldModels) -> Floats:
    """Return (3, M): the sums of the links to the powers 0, 1 and 2."""
    sums = np.zeros((3, models.table.shape[2]))
    for _, links in models.links(test.problem, test.rows):
        link = links[:, 0].clip(-_SATURATED, _SATURATED)
        sums += [np.full(link.shape[1], len(link)), link.sum(axis=0), np.square(link).sum(axis=0)]
    return sums


@dataclass(frozen=True, eq=False)
class Bins:
    centre: Floats
    unit: Floats

    @classmethod
    def around(cls, moments: Floats) -> Bins:
        mean, mean_square = moments[1:] / np.maximum(moments[0], 1)
        return cls(mean, _CORE * np.sqrt(np.maximum(mean_square - mean**2, 1e-14)))

    def count(self, test: TestedRows, models: FoldModels) -> NDArray[Any]:
        """Return (M, N_BINS): the class weights in each bin of each model's link."""
        counts = np.zeros((len(self.centre), N_BINS), dtype=np.complex128)
        pairs = class_weights(test.problem.response.y[test.rows, 0], test.weights)
        per_bin = (N_BINS / 2) / np.arcsinh(_REACH / _CORE)
        firsts = N_BINS * np.arange(len(counts))
        for piece, links in models.links(test.problem, test.rows):
            # The half keeps links that all equal the centre, give or take rounding, in one bin.
            place = np.arcsinh((links[:, 0] - self.centre) / self.unit) * per_bin + N_BINS / 2 + 0.5
            bins = firsts + place.clip(0, N_BINS - 1).astype(np.intp)
            np.add.at(counts.reshape(-1), bins.ravel(), pairs[piece].repeat(len(counts)))
        return counts


def rank_scores(counts: NDArray[Any], names: list[str]) -> dict[str, Floats]:
    """Score each model with the rows of a bin as ties; nothing if the fold lacks a class.

    AUC counts a tie one half, so it errs by at most half the share of pairs that are in one bin.
    """
    if not has_both_classes(counts[0]):
        return {}
    order = np.arange(N_BINS, dtype=np.float64)[None]
    rankings = [Ranking(order, each) for each in counts]
    scores = {name: np.concatenate(list(map(RANK_SCORES[name], rankings))) for name in names}
    events, others = (part / part.sum(axis=1, keepdims=True) for part in (counts.real, counts.imag))
    return scores | {AUC_ERROR: (events * others).sum(axis=1) / 2}
