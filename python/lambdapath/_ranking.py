"""Rows in order of their scores: the one sort behind AUC, PR-AUC, curves and thresholds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._inputs import Floats

ClassWeights = NDArray[np.complex128]


def class_weights(y: Floats, weights: Floats | None) -> ClassWeights:
    """Return each row's weight of events (real part) and of non-events (imaginary part).

    As one complex number, both are gathered and summed in the time of one.
    """
    pairs = np.empty(len(y), dtype=np.complex128)
    pairs.real = y
    pairs.imag = 1 - y
    if weights is not None:
        pairs *= weights
    return pairs


def has_both_classes(pairs: ClassWeights) -> bool:
    return bool(pairs.real.any() and pairs.imag.any())


class Ranking:
    """The counts of M models at every threshold, from their scores (M, n) on the same rows.

    scores: (M, n), falling.
    is_cut: (M, n), False where the next score is the same, so that no threshold lies between.
    true, false: (M, 1 + n), the weight of events and of non-events among the first 0 to n rows.
        They move only at cuts: tied rows enter together.
    """

    def __init__(self, scores: Floats, pairs: ClassWeights) -> None:
        order, self.scores = _falling(scores)
        self.is_cut = np.ones(scores.shape, dtype=bool)
        np.not_equal(self.scores[:, :-1], self.scores[:, 1:], out=self.is_cut[:, :-1])
        counts = np.zeros((len(scores), 1 + len(pairs)), dtype=np.complex128)
        np.cumsum(pairs.take(order), axis=1, out=counts[:, 1:])
        if not self.is_cut.all():
            cuts = np.flatnonzero(np.column_stack([self.is_cut[:, -1], self.is_cut]))
            counts = (
                counts.take(cuts).repeat(np.diff(cuts, append=counts.size)).reshape(counts.shape)
            )
        self.true: Floats = counts.real
        self.false: Floats = counts.imag

    def auc(self) -> Floats:
        """The chance that an event outranks a non-event, a tie counting one half."""
        area = _row_dots(self._recall_steps(), self.false[:, 1:] + self.false[:, :-1])
        return np.maximum(1 - area / (2 * self.false[:, -1]), 0)

    def average_precision(self) -> Floats:
        """The precision at each event's own score, averaged over events."""
        called = np.maximum(self.true[:, 1:] + self.false[:, 1:], np.finfo(float).tiny)
        return np.minimum(_row_dots(self._recall_steps(), self.true[:, 1:] / called), 1)

    def _recall_steps(self) -> Floats:
        return (self.true[:, 1:] - self.true[:, :-1]) / self.true[:, -1:]


def _row_dots(left: Floats, right: Floats) -> Floats:
    dots: Floats = np.einsum("mi,mi->m", left, right)
    return dots


def _falling(scores: Floats) -> tuple[NDArray[Any], Floats]:
    """Return the order of each row of scores from the highest down, and the sorted rows.

    NumPy sorts values about three times as fast as it sorts indices, so each position rides in the
    last bits of its score. That can misplace scores which differ only in those bits; a stable
    sort, linear on nearly sorted data, then mends the rows that need it.
    """
    n_models, n_rows = scores.shape
    last_bits = (1 << n_rows.bit_length()) - 1
    largest = np.finfo(float).max  # An infinity with a position in it would be a NaN.
    keys = np.negative(scores, order="C").clip(-largest, largest).view(np.int64)
    keys &= ~last_bits
    keys |= np.arange(n_rows)
    keys.view(np.float64).sort(axis=1)
    order = np.bitwise_and(keys, last_bits, out=keys)
    falling = scores.take(order + n_rows * np.arange(n_models)[:, None])
    for model in np.flatnonzero((falling[:, 1:] > falling[:, :-1]).any(axis=1)):
        mend = np.argsort(-falling[model], kind="stable")
        order[model], falling[model] = order[model, mend], falling[model, mend]
    return order, falling
