"""Which rows each fold of a cross-validation fits, and which it scores."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._dealing import (
    FOLD_TYPE,
    Codes,
    check_count,
    check_draw,
    deal_groups,
    deal_rows,
    holders,
    round_keys,
    stratify,
)
from ._engine import InputError
from ._inputs import Indices, as_array, as_integer
from ._problem import LocalProblem
from ._response import distinct_labels


@dataclass(frozen=True, eq=False)
class Folds:
    """F folds over the rows of a problem, in rounds: a round tests no row twice.

    left_out, tested: for each fold, the rows it does not fit and the rows it scores, rising.
    rounds, labels: for each fold, its round, and its name for the user.
    fold_id: (rounds, n), the label of the fold that tests each row.
    n_tested: how many rows are tested at least once.
    """

    left_out: list[Indices]
    tested: list[Indices]
    rounds: list[int]
    labels: list[Any]
    fold_id: NDArray[Any]
    n_tested: int

    @property
    def reuse(self) -> float:
        """How many times a tested row is tested, on average."""
        return sum(map(len, self.tested)) / max(self.n_tested, 1)

    def name(self, fold: int) -> str:
        """Return how a message refers to a fold."""
        return fold_name(self.labels[fold], self.rounds[fold], len(self.fold_id))


def fold_name(label: Any, round_: int, n_rounds: int) -> str:
    return f"fold {label!r}" + (f" of round {round_}" if n_rounds > 1 else "")


@dataclass(eq=False, kw_only=True)
class FoldRequest:
    """cv_glmnet's arguments about folds.

    fold_id, groups and the indices of cv refer to the rows as given, before a formula drops any.
    """

    n_folds: int
    fold_id: Any
    seed: Any
    cv: Any
    groups: Any
    repeats: int

    def __post_init__(self) -> None:
        self.repeats = as_integer(self.repeats, "repeats")
        if self.fold_id is not None and (self.cv is not None or self.groups is not None):
            raise ValueError(
                "fold_id already fixes the folds, so cv and groups cannot be given too"
            )
        if isinstance(self.cv, (int, np.integer)):
            self.n_folds, self.cv = int(self.cv), None
        self.n_folds = as_integer(self.n_folds, "n_folds")
        if self.repeats != 1 and (self.fold_id is not None or self.cv is not None):
            raise ValueError("repeats draws new folds, so it cannot be used with fold_id or cv")


def make_folds(problem: LocalProblem, data: Any, request: FoldRequest) -> Folds:
    """Build the folds that are asked for. A splitter is shown `data`."""
    for name, values in (("y", problem.response.y), ("weights", problem.response.weights)):
        if values is not None and len(values) != problem.shape[0]:
            raise InputError(f"{name} has {len(values)} values, but x has {problem.shape[0]} rows")
    if request.fold_id is not None:
        return _given_folds(problem, request.fold_id)
    groups, group = request.groups, None
    if groups is not None:
        group = encode_labels(_by_row(problem, groups, "groups"), "groups")[1]
    if request.cv is not None:
        return _split_folds(problem, _pairs(problem, request.cv, data, groups), group)
    return _drawn_folds(problem, request, group)


def require_two_folds(labels: NDArray[Any]) -> None:
    if len(labels) < 2:
        raise ValueError(f"fold_id must name at least 2 folds, but names {len(labels)}")


def generator(seed: Any) -> np.random.Generator:
    """Return a generator of its own, so that the global random state is never touched."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        message = f"seed must be a whole number of 0 or more, a Generator or None, not {seed!r}"
        raise type(error)(message) from None


def label_vector(values: Any, name: str) -> NDArray[Any]:
    """Return a vector or a single column of labels of any type."""
    array = as_array(values, name)
    if array.dtype.kind in "US" and isinstance(values, (list, tuple)):
        array = np.array(values, dtype=object)  # Keeps a NaN among text from becoming "nan".
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must have one label for each row, but its shape is {array.shape}")
    return array.reshape(-1)


def _by_row(problem: LocalProblem, values: Any, name: str) -> NDArray[Any]:
    """Return the label that `values` has for each row of the problem."""
    labels = label_vector(values, name)
    n_rows = problem.x.shape[0] + problem.n_dropped
    if len(labels) != n_rows:
        raise ValueError(f"{name} has {len(labels)} values, but x has {n_rows} rows")
    return labels if problem.kept is None else labels[problem.kept]


def encode_labels(labels: NDArray[Any], name: str) -> tuple[NDArray[Any], Codes]:
    """Return the sorted distinct labels, and the position among them of each row's label."""
    if labels.dtype.kind in "iu":  # Takes a third of the memory of unique's return_inverse.
        found = np.unique(labels)
        return found, np.searchsorted(found, labels)
    try:
        return distinct_labels(labels)
    except (TypeError, ValueError) as error:
        raise type(error)(name + str(error).removeprefix("y")) from None


def _given_folds(problem: LocalProblem, fold_id: Any) -> Folds:
    array = as_array(fold_id, "fold_id")
    several = array.ndim == 2 and array.shape[1] > 1 and len(array) > 0
    given = np.stack(
        [_by_row(problem, ids, "fold_id") for ids in (array if several else [fold_id])]
    )
    return _partitions((encode_labels(ids, "fold_id") for ids in given), given)


def _partitions(encoded: Iterable[tuple[NDArray[Any], Codes]], fold_id: NDArray[Any]) -> Folds:
    """Return the folds of rounds that each test every row once."""
    tested: list[Indices] = []
    rounds: list[int] = []
    labels: list[Any] = []
    for round_, (found, codes) in enumerate(encoded):
        require_two_folds(found)
        check_count(len(tested) + len(found), "fold_id")
        codes = codes.astype(FOLD_TYPE, copy=False)
        ends = np.bincount(codes).cumsum().tolist()
        order = np.argsort(codes, kind="stable").astype(np.int64, copy=False)
        tested += [order[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        rounds += [round_] * len(found)
        labels += found.tolist()
    return Folds(tested, tested, rounds, labels, fold_id, fold_id.shape[1])


def _drawn_folds(problem: LocalProblem, request: FoldRequest, group: Codes | None) -> Folds:
    n_folds, repeats, rng = request.n_folds, request.repeats, generator(request.seed)
    holds = holders(problem.family, problem.response)
    strata = stratify(holds, holds.sum(axis=1))
    if group is None:
        check_draw(n_folds, repeats, len(strata), "rows")
        totals, keys = np.bincount(strata), round_keys(rng, repeats)
        rounds = [deal_rows(strata, np.zeros_like(totals), totals, n_folds, key) for key in keys]
    else:
        sizes = np.bincount(group)
        check_draw(n_folds, repeats, len(sizes), "groups")
        rarest = np.full(len(sizes), strata.max(), dtype=strata.dtype)
        np.minimum.at(rarest, group, strata)
        rounds = [deal_groups(rarest, sizes, n_folds, rng)[group] for _ in range(repeats)]
    return _partitions(((np.arange(n_folds), codes) for codes in rounds), np.stack(rounds))


def _pairs(problem: LocalProblem, cv: Any, data: Any, groups: Any) -> Iterable[Any]:
    """Return the (train, test) pairs of a splitter, or `cv` itself."""
    if isinstance(cv, (str, bytes, type)) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise TypeError(f"cv must be a splitter or a list of (train, test) pairs, not {cv!r}")
    if not hasattr(cv, "split"):
        return cv  # type: ignore[no-any-return]
    y = problem.response.y
    target = y.argmax(axis=1) if problem.family == "multinomial" else y[:, 0]
    if problem.family == "binomial":
        target = (target >= 0.5).astype(np.int64)
    if problem.kept is not None:  # Dropped rows join no fold, so any valid value serves for them.
        known, target = target, np.full(len(y) + problem.n_dropped, np.sort(target)[len(y) // 2])
        target[problem.kept] = known
    return cv.split(data, target, groups)  # type: ignore[no-any-return]


def _split_folds(problem: LocalProblem, pairs: Iterable[Any], group: Codes | None) -> Folds:
    left_out: list[Indices] = []
    tested: list[Indices] = []
    rounds: list[int] = []
    fold_id: list[Codes] = []
    for fold, pair in enumerate(pairs):
        check_count(fold + 1, "cv")
        train, test = _split_masks(problem, pair, fold)
        if group is not None and np.isin(group[test], group[train]).any():
            raise ValueError(f"fold {fold} of cv has one of the groups in both train and test")
        if not fold_id or (fold_id[-1][test] >= 0).any():
            fold_id.append(np.full(len(test), -1, dtype=FOLD_TYPE))
        fold_id[-1][test] = fold
        rounds.append(len(fold_id) - 1)
        left_out.append(np.flatnonzero(~train).astype(np.int64, copy=False))
        is_all = len(left_out[-1]) == np.count_nonzero(test)
        tested.append(left_out[-1] if is_all else np.flatnonzero(test).astype(np.int64))
    if not tested:
        raise ValueError("cv holds no (train, test) pairs; a generator can be used only once")
    table = np.stack(fold_id)
    n_tested = int(np.count_nonzero(table.max(axis=0) >= 0))
    return Folds(left_out, tested, rounds, list(range(len(tested))), table, n_tested)


def _split_masks(problem: LocalProblem, pair: Any, fold: int) -> list[NDArray[np.bool_]]:
    """Return one checked split as masks of its train and test rows."""
    try:
        train, test = pair
    except TypeError, ValueError:
        raise TypeError(
            f"cv must hold (train, test) pairs, but item {fold} is not one; "
            "for a fold label on each row, use fold_id"
        ) from None
    n_rows = problem.x.shape[0] + problem.n_dropped
    masks = [
        _mask(train, n_rows, f"the train rows of fold {fold} of cv"),
        _mask(test, n_rows, f"the test rows of fold {fold} of cv"),
    ]
    both = masks[0] & masks[1]
    if both.any():
        raise ValueError(
            f"the train and test rows of fold {fold} of cv overlap: both hold row {both.argmax()}"
        )
    return masks if problem.kept is None else [mask[problem.kept] for mask in masks]


def _mask(rows: Any, n_rows: int, name: str) -> NDArray[np.bool_]:
    array = as_array(rows, name)
    is_mask = array.dtype.kind == "b" and array.shape == (n_rows,)
    if not (array.any() if is_mask else array.size):
        raise ValueError(f"{name} are empty")
    if is_mask:
        return array
    if array.dtype.kind not in "iu" or array.ndim != 1:
        raise TypeError(f"{name} must be a vector of whole numbers, or a mask of {n_rows} values")
    if array.min() < 0 or array.max() >= n_rows:
        raise ValueError(
            f"{name} must be from 0 to {n_rows - 1}, but run from {array.min()} to {array.max()}"
        )
    mask = np.zeros(n_rows, dtype=bool)
    mask[array] = True
    if np.count_nonzero(mask) < len(array):
        raise ValueError(f"{name} hold a row more than once")
    return mask
