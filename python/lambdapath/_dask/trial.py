"""Cross-validation on chunks: folds are dealt, and measures reduced, on the workers."""

from dataclasses import dataclass, replace
from typing import Any

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from .._dealing import (
    FOLD_TYPE,
    MAX_FOLDS,
    Codes,
    check_count,
    check_draw,
    deal_rows,
    holders,
    round_keys,
    stratify,
)
from .._folds import (
    FoldRequest,
    encode_labels,
    fold_name,
    generator,
    label_vector,
    require_two_folds,
)
from .._measures import RANK_SCORES
from .._path import GlmnetPath
from .._scoring import FoldModels, FoldScores, score_fold
from .bins import Bins, TestedRows, link_moments, rank_scores
from .blocks import as_dask_array, gathered, kept, total
from .problem import ChunkedProblem, Fold, Rows, held_out_rows


@dataclass(frozen=True, eq=False)
class ChunkedTrial:
    """A Trial whose rounds each test every row once, in the fold that `labels` names."""

    problem: ChunkedProblem
    codes: list[Any]
    labels: NDArray[Any]
    reuse: int

    @property
    def left_out(self) -> list[Fold]:
        n_folds = len(self.labels)
        return [Fold(self.codes, *divmod(fold, n_folds)) for fold in range(self.reuse * n_folds)]

    @property
    def n_tested(self) -> int:
        return self.problem.shape[0]

    @property
    def fold_id(self) -> Any:
        layout = self.problem.layout
        blocks = layout.map(np.take, self.codes, shared=[self.labels])
        return da.concatenate(
            [
                da.from_delayed(block, (self.reuse, size), self.labels.dtype)
                for block, size in zip(blocks, layout.sizes, strict=True)
            ],
            axis=1,
        )

    def name(self, fold: int) -> str:
        round_, code = divmod(fold, len(self.labels))
        return fold_name(self.labels.tolist()[code], round_, self.reuse)

    def held_out(self, paths: list[GlmnetPath]) -> None:
        return None

    def score(
        self, paths: list[GlmnetPath], blends: list[float], names: list[str], *, with_norms: bool
    ) -> list[FoldScores]:
        models = [FoldModels.blended(path, blends) for path in paths]
        losses = [name for name in names if name not in RANK_SCORES]
        scores = self._sum_over_folds(_score, [(each, losses, with_norms) for each in models])
        if ranked := [name for name in names if name in RANK_SCORES]:
            moments = self._sum_over_folds(link_moments, [(each,) for each in models])
            bins = map(Bins.around, moments)
            counts = self._sum_over_folds(_count, list(zip(models, bins, strict=True)))
            scores = [
                replace(fold, ranks=rank_scores(each, ranked))
                for fold, each in zip(scores, counts, strict=True)
            ]
        return scores

    def _sum_over_folds(self, function: Any, arguments: list[Any]) -> list[Any]:
        """Return, for each fold, the sum over chunks of function(its test rows, *its arguments)."""
        problem, folds = self.problem, [fold[1:] for fold in self.left_out]
        shared = function, arguments, folds, problem.family, problem.largest_weight
        parts = problem.layout.map(_each_fold, problem.x, problem.rows, self.codes, shared=shared)
        return total(parts, _add_each)


def _each_fold(
    function: Any,
    arguments: list[Any],
    folds: list[tuple[int, int]],
    family: str,
    largest_weight: float,
    x: Any,
    rows: Rows,
    codes: Codes,
) -> list[Any]:
    problem, results = rows.problem(family, x), []
    weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights / largest_weight
    with np.errstate(over="ignore", invalid="ignore"):
        for fold, own in zip(folds, arguments, strict=True):
            tested = held_out_rows(codes, fold)
            tested = tested[weights[tested] > 0]
            results.append(function(TestedRows(problem, tested, weights[tested]), *own))
    return results


def _add_each(first: list[Any], second: list[Any]) -> list[Any]:
    return [a + b for a, b in zip(first, second, strict=True)]


def _score(test: TestedRows, models: FoldModels, names: list[str], with_norms: bool) -> FoldScores:
    return score_fold(test.problem, models, test.rows, test.weights, names, with_norms=with_norms)


def _count(test: TestedRows, models: FoldModels, bins: Bins) -> NDArray[Any]:
    return bins.count(test, models)


def chunked_trial(problem: ChunkedProblem, request: FoldRequest, keep: bool) -> ChunkedTrial:
    """Deal the same folds as for rows in memory."""
    if keep:
        raise ValueError("keep=True would bring every row to the driver, so it cannot take Dask x")
    if request.cv is not None or request.groups is not None:
        raise ValueError(
            "cv and groups would bring every row to the driver, so they cannot take Dask x: "
            "give fold_id, such as a hash of the group modulo the number of folds"
        )
    layout = problem.layout
    if request.fold_id is not None:
        given = kept(layout.blocks(as_dask_array(request.fold_id, "fold_id"), "fold_id"))
        labels = layout.distinct(_some_folds, given)
        require_two_folds(labels)
        check_count(len(labels), "fold_id")
        return ChunkedTrial(problem, kept(layout.map(_coded, given, shared=[labels])), labels, 1)

    n_folds, repeats = request.n_folds, request.repeats
    check_draw(n_folds, repeats, layout.n_rows, "rows")
    sizes: Any = total(layout.map(_class_sizes, problem.rows, shared=[problem.family]), np.add)
    strata = kept(layout.map(_strata, problem.rows, shared=(problem.family, sizes)))
    counts = np.array(gathered(layout.map(_stratum_sizes, strata, shared=[len(sizes) + 1])))
    before = list(counts.cumsum(axis=0) - counts)
    shared = counts.sum(axis=0), n_folds, round_keys(generator(request.seed), repeats)
    codes = kept(layout.map(_dealt, strata, before, shared=shared))
    return ChunkedTrial(problem, codes, np.arange(n_folds, dtype=FOLD_TYPE), repeats)


def _some_folds(fold_id: Any) -> NDArray[Any]:
    return encode_labels(label_vector(fold_id, "fold_id"), "fold_id")[0][: MAX_FOLDS + 1]


def _coded(labels: NDArray[Any], fold_id: Any) -> Codes:
    return np.searchsorted(labels, label_vector(fold_id, "fold_id")).astype(FOLD_TYPE)[None]


def _class_sizes(family: str, rows: Rows) -> Codes:
    return np.asarray(holders(family, rows.response).sum(axis=1))


def _strata(family: str, sizes: Codes, rows: Rows) -> Codes:
    return stratify(holders(family, rows.response), sizes)


def _stratum_sizes(n_strata: int, strata: Codes) -> Codes:
    return np.bincount(strata, minlength=n_strata)


def _dealt(totals: Codes, n_folds: int, keys: list[int], strata: Codes, before: Codes) -> Codes:
    return np.stack([deal_rows(strata, before, totals, n_folds, key) for key in keys])
