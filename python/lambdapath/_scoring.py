"""Scores of a fold's models on its held-out rows, and the curves that the folds make together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from . import _engine
from ._inputs import Floats, Indices
from ._measures import RANK_SCORES, ROW_LOSSES, Predictions
from ._path import GlmnetPath
from ._problem import LocalProblem
from ._ranking import ClassWeights, Ranking, class_weights, has_both_classes

# Values scored at once. Their temporaries, of 256 kB each, then stay in a core's cache.
PIECE = 1 << 15
# Links asked of the engine at once: 8 MB, enough to repay its threads and a visit to each column.
BLOCK = 1 << 20
# Links held at once for ranking: 64 MB. A fold that has more is read once for each share of them.
RANKED_AT_ONCE = 1 << 23


AUC_ERROR = "auc_error"  # Among ranks taken from bins, the bound on the error of AUC.


@dataclass(frozen=True, eq=False)
class FoldModels:
    """M linear models: `table` is (1 + len(columns), K, M), intercept first."""

    columns: Indices
    table: Floats

    @classmethod
    def blended(cls, path: GlmnetPath, gammas: Sequence[float]) -> FoldModels:
        """Return the L models of a path for each gamma in turn; with no relaxation, just L."""
        columns = path.penalised.columns
        table = path.penalised.table(columns)
        if path.relaxed is not None:
            refit = path.relaxed.table(columns)
            table = np.concatenate([g * table + (1 - g) * refit for g in gammas], axis=2)
        return cls(columns, table)

    def links(self, problem: LocalProblem, rows: Indices) -> Iterator[tuple[slice, Floats]]:
        """Yield successive pieces of `rows` with their links (rows, K, M), offset included."""
        intercepts = self.table[0]
        slopes = np.ascontiguousarray(self.table[1:]).reshape(-1, intercepts.size)
        n_threads = problem.options["n_threads"]
        for block in _slices(len(rows), BLOCK // intercepts.size):
            links = _engine.product(problem.x, self.columns, slopes, rows[block], n_threads)
            links = links.reshape(-1, *intercepts.shape)
            for part in _slices(len(links), PIECE // intercepts.size):
                piece = slice(block.start + part.start, block.start + part.stop)
                link = links[part]
                link += intercepts
                if problem.offset is not None:
                    link += problem.offset[rows[piece], :, None]
                yield piece, link


def _slices(count: int, step: int) -> list[slice]:
    """Cut range(count) into runs of `step`, or of 1 if that is 0."""
    step = max(step, 1)
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


@dataclass(frozen=True, eq=False)
class FoldScores:
    """One fold's summary of M models. All but `ranks` add across chunks of its rows.

    sums: for each row loss, its weighted sum (M,).
    norms: if asked for, the root of the weighted sum of its square.
    ranks: each rank score (M,), or nothing if the fold lacks a class.
    """

    weight: float
    sums: dict[str, Floats]
    norms: dict[str, Floats]
    ranks: dict[str, Floats]

    def __add__(self, other: FoldScores) -> FoldScores:
        return FoldScores(
            self.weight + other.weight,
            {name: sums + other.sums[name] for name, sums in self.sums.items()},
            {name: np.hypot(norms, other.norms[name]) for name, norms in self.norms.items()},
            {},
        )


def score_fold(
    problem: LocalProblem,
    models: FoldModels,
    rows: Indices,
    weights: Floats,
    names: Sequence[str],
    *,
    with_norms: bool,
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
    norms = {name: np.zeros(n_models) for name in sums if with_norms}
    ranks = {name: np.empty(n_models) for name in ranked}
    step = min(n_models, max(1, RANKED_AT_ONCE // len(rows))) if ranked else n_models
    held = np.empty((step if ranked else 0, len(rows)))
    for share in _slices(n_models, step):
        scores = held[: share.stop - share.start]
        shared = FoldModels(models.columns, models.table[..., share])
        for piece, link in shared.links(problem, rows):
            predictions = Predictions(problem.family, y[piece], link)
            for name, total in sums.items():
                loss = ROW_LOSSES[name](predictions)
                total[share] += _weighted_sum(weights[piece], loss)
                if with_norms:
                    norms[name][share] = np.hypot(norms[name][share], _norm(weights[piece], loss))
            if ranked:
                scores[:, piece] = link[:, 0].T
        if pairs is not None:
            _rank(scores, pairs, {name: values[share] for name, values in ranks.items()})
    return FoldScores(float(weights.sum()), sums, norms, ranks)


def _weighted_sum(weights: Floats, values: Floats) -> Floats:
    """Sum over rows, without BLAS, whose threads would make the last bits depend on the machine."""
    total: Floats = np.einsum("i,im->m", weights, values)
    return total


def _norm(weights: Floats, losses: Floats) -> Floats:
    unit = _positive(losses.max(axis=0))
    return unit * np.sqrt(_weighted_sum(weights, np.square(losses / unit)))


def _positive(sizes: Floats) -> Floats:
    """Return units to divide by before squaring, which keeps squares in range at any scale of y."""
    return np.where(sizes > 0, sizes, 1)


def _rank(scores: Floats, pairs: ClassWeights, results: dict[str, Floats]) -> None:
    for models in _slices(len(scores), PIECE // len(pairs)):
        ranking = Ranking(scores[models], pairs)
        for name, values in results.items():
            values[models] = RANK_SCORES[name](ranking)


def over_folds(folds: Sequence[FoldScores], name: str, reuse: float) -> tuple[Floats, Floats, int]:
    """Return the weighted mean of a measure over the folds that have it, its error, their number.

    Testing each row `reuse` times steadies the mean but adds no data, so it leaves the error as
    that of one round. One fold alone gives no error: NaN.
    """
    if name not in ROW_LOSSES:
        folds = [fold for fold in folds if name in fold.ranks]
        values = np.array([fold.ranks[name] for fold in folds])
    else:
        folds = [fold for fold in folds if fold.weight > 0]
        values = np.array([fold.sums[name] / fold.weight for fold in folds])
    shares = np.array([fold.weight for fold in folds])
    shares /= shares.sum()
    mean = _weighted_sum(shares, values)
    unit = _positive(mean)
    variance = _weighted_sum(shares, np.square((values - mean) / unit))
    return mean, unit * _standard_error(variance, len(folds) / reuse), len(folds)


def over_rows(folds: Sequence[FoldScores], name: str, n_rows: int) -> tuple[Floats, Floats, int]:
    """Like over_folds, with the error taken from the spread of the loss over `n_rows` rows."""
    weight = sum(fold.weight for fold in folds)
    mean = np.sum([fold.sums[name] for fold in folds], axis=0) / weight
    size = np.asarray(np.hypot.reduce([fold.norms[name] for fold in folds])) / np.sqrt(weight)
    error = size * _standard_error(np.maximum(1 - np.square(mean / _positive(size)), 0), n_rows)
    return mean, error, sum(fold.weight > 0 for fold in folds)


def _standard_error(variance: Floats, count: float) -> Floats:
    return np.sqrt(variance / (count - 1 if count > 1 else np.nan))
