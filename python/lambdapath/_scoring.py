"""Scores of a fold's models on its held-out rows, and the curves that the folds make together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from . import _engine
from ._fit import Problem
from ._inputs import Floats, Indices
from ._measures import RANK_SCORES, ROW_LOSSES, Predictions
from ._path import GlmnetPath
from ._ranking import ClassWeights, Ranking, class_weights, has_both_classes

# Values scored at once. Their temporaries, of 256 kB each, then stay in a core's cache.
PIECE = 1 << 15
# Links held at once for ranking: 64 MB. A fold that has more is read once for each share of them.
RANKED_AT_ONCE = 1 << 23
# Fewer rows than this in a piece would not repay a pass over the coefficients.
MIN_PIECE_ROWS = 64


@dataclass(frozen=True, eq=False)
class FoldModels:
    """M linear models: `table` is (1 + len(columns), K, M), intercept first."""

    columns: Indices
    table: Floats

    @classmethod
    def blended(cls, path: GlmnetPath, gammas: Sequence[float]) -> "FoldModels":
        """Return the L models of a path for each gamma in turn; with no relaxation, just L."""
        columns = path.penalised.columns
        table = path.penalised.table(columns)
        if path.relaxed is not None:
            refit = path.relaxed.table(columns)
            table = np.concatenate([g * table + (1 - g) * refit for g in gammas], axis=2)
        return cls(columns, table)

    def links(self, problem: Problem, rows: Indices) -> Iterator[tuple[slice, Floats]]:
        """Yield successive pieces of `rows` with their links (rows, K, M), offset included."""
        intercepts = self.table[0]
        slopes = np.ascontiguousarray(self.table[1:]).reshape(-1, intercepts.size)
        step = max(MIN_PIECE_ROWS, PIECE // intercepts.size)
        for start in range(0, len(rows), step):
            piece = slice(start, start + step)
            link = _engine.product(problem.x, self.columns, slopes, rows[piece], 1)
            link = link.reshape(-1, *intercepts.shape)
            link += intercepts
            if problem.offset is not None:
                link += problem.offset[rows[piece], :, None]
            yield piece, link


@dataclass(frozen=True, eq=False)
class FoldScores:
    """One fold's summary of M models. `weight` and the sums add across chunks of its rows.

    sums, squares: for each row loss, the weighted sums (M,) of the loss and, if asked, its square.
    ranks: each rank score (M,), or nothing if the fold lacks a class.
    """

    weight: float
    sums: dict[str, Floats]
    squares: dict[str, Floats]
    ranks: dict[str, Floats]


def score_fold(
    problem: Problem,
    models: FoldModels,
    rows: Indices,
    weights: Floats,
    names: Sequence[str],
    *,
    squares: bool,
) -> FoldScores:
    """Score `models` on `rows`, which have `weights`, without forming all their links."""
    if not weights.all():  # A row of no weight may hold values whose loss overflows.
        rows, weights = rows[weights > 0], weights[weights > 0]
    y = problem.response.y[rows]
    n_models = models.table.shape[2]
    ranked = [name for name in names if name in RANK_SCORES]
    pairs = class_weights(y[:, 0], weights) if ranked else None
    if pairs is not None and not has_both_classes(pairs):
        ranked, pairs = [], None
    sums = {name: np.zeros(n_models) for name in names if name in ROW_LOSSES}
    second = {name: np.zeros(n_models) for name in sums if squares}
    ranks = {name: np.empty(n_models) for name in ranked}
    step = min(n_models, max(1, RANKED_AT_ONCE // len(rows))) if ranked else n_models
    held = np.empty((step if ranked else 0, len(rows)))
    for first in range(0, n_models, step):
        share = slice(first, min(first + step, n_models))
        scores = held[: share.stop - first]
        for piece, link in FoldModels(models.columns, models.table[..., share]).links(
            problem, rows
        ):
            predictions = Predictions(problem.family, y[piece], link)
            for name, total in sums.items():
                loss = ROW_LOSSES[name](predictions)
                total[share] += _weighted_sum(weights[piece], loss)
                if squares:
                    second[name][share] += _weighted_sum(weights[piece], np.square(loss))
            if ranked:
                scores[:, piece] = link[:, 0].T
        if pairs is not None:
            _rank(scores, pairs, {name: values[share] for name, values in ranks.items()})
    return FoldScores(float(weights.sum()), sums, second, ranks)


def _weighted_sum(weights: Floats, values: Floats) -> Floats:
    """Sum over rows, without BLAS, whose threads would make the last bits depend on the machine."""
    total: Floats = np.einsum("i,im->m", weights, values)
    return total


def _rank(scores: Floats, pairs: ClassWeights, results: dict[str, Floats]) -> None:
    step = max(1, PIECE // len(pairs))
    for first in range(0, len(scores), step):
        ranking = Ranking(scores[first : first + step], pairs)
        for name, values in results.items():
            values[first : first + step] = RANK_SCORES[name](ranking)


def over_folds(folds: Sequence[FoldScores], name: str, reuse: float) -> tuple[Floats, Floats, int]:
    """Return the weighted mean of a measure over the folds that have it, its error, their number.

    Testing each row `reuse` times steadies the mean but adds no data, so it leaves the error as
    that of one round. One fold alone gives no error: NaN.
    """
    if name in RANK_SCORES:
        folds = [fold for fold in folds if name in fold.ranks]
        values = np.array([fold.ranks[name] for fold in folds])
    else:
        folds = [fold for fold in folds if fold.weight > 0]
        values = np.array([fold.sums[name] / fold.weight for fold in folds])
    shares = np.array([fold.weight for fold in folds])
    shares /= shares.sum()
    mean = _weighted_sum(shares, values)
    unit = np.where(mean > 0, mean, 1)  # Keeps the squares in range at any scale of y.
    variance = _weighted_sum(shares, np.square((values - mean) / unit))
    return mean, unit * _standard_error(variance, len(folds) / reuse), len(folds)


def over_rows(folds: Sequence[FoldScores], name: str, n_rows: int) -> tuple[Floats, Floats, int]:
    """Like over_folds, with the error taken from the spread of the loss over `n_rows` rows."""
    weight = sum(fold.weight for fold in folds)
    mean = np.sum([fold.sums[name] for fold in folds], axis=0) / weight
    second = np.sum([fold.squares[name] for fold in folds], axis=0) / weight
    error = _standard_error(np.maximum(second - np.square(mean), 0), n_rows)
    return mean, error, sum(fold.weight > 0 for fold in folds)


def _standard_error(variance: Floats, count: float) -> Floats:
    return np.sqrt(variance / (count - 1 if count > 1 else np.nan))
