"""Stratified folds, dealt so that any run of rows can find its own without seeing the others."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._response import Response

Codes = NDArray[np.integer[Any]]

# Each fold is a whole path held in memory, so more than this many is taken for a mistake.
MAX_FOLDS = 30_000
FOLD_TYPE = np.int16  # Holds MAX_FOLDS, and NumPy sorts it by radix, in linear time.
_DECK = 1 << 16  # Rows of a stratum that are shuffled together.


def check_count(count: int, name: str) -> None:
    if count > MAX_FOLDS:
        raise ValueError(f"{name} asks for more folds than the limit of {MAX_FOLDS}")


def check_draw(n_folds: int, repeats: int, n_units: int, units: str) -> None:
    if not 2 <= n_folds <= n_units:
        raise ValueError(
            f"n_folds must be from 2 to the number of {units} ({n_units}), not {n_folds}"
        )
    if repeats < 1:
        raise ValueError(f"repeats must be at least 1, not {repeats}")
    check_count(n_folds * repeats, "n_folds * repeats")


def holders(family: str, response: Response) -> NDArray[np.bool_]:
    """Return (classes, n): which rows of positive weight hold each class.

    Poisson rows with and without a count are two classes, as a fold needs some count to fit.
    """
    y, weights = response.y, response.weights
    if family == "gaussian":
        holds = np.ones((1, len(y)), dtype=bool)
    elif family == "multinomial":
        holds = y.T > 0
    else:
        holds = np.stack([y[:, 0] > 0, y[:, 0] < 1 if family == "binomial" else y[:, 0] == 0])
    return holds if weights is None else holds & (weights > 0)


def stratify(holds: NDArray[np.bool_], class_sizes: Codes) -> Codes:
    """Rank each row by the rarest class that it holds, from 0. Rows of no weight come last."""
    strata = np.full(holds.shape[1], len(holds), dtype=FOLD_TYPE)
    for rank, index in reversed(list(enumerate(np.argsort(class_sizes, kind="stable")))):
        strata[holds[index]] = rank
    return strata


def deal_rows(strata: Codes, before: Codes, totals: Codes, n_folds: int, key: int) -> Codes:
    """Give each fold the same number of rows, within one, of every stratum and in all.

    Each stratum has `totals` rows in the whole data, of which `before` precede these.
    """
    fold = np.empty(len(strata), dtype=FOLD_TYPE)
    for stratum in np.flatnonzero(np.bincount(strata)).tolist():
        members = np.flatnonzero(strata == stratum)
        first, dealt = int(before[stratum]), int(totals[:stratum].sum())
        decks = []
        for start in range(first - first % _DECK, first + len(members), _DECK):
            deck = _cycle(dealt + start, min(_DECK, totals[stratum] - start), n_folds)
            np.random.default_rng([key, stratum, start]).shuffle(deck)
            decks.append(deck)
        fold[members] = np.concatenate(decks)[first % _DECK :][: len(members)]
    return fold


def deal_groups(strata: Codes, sizes: Codes, n_folds: int, rng: np.random.Generator) -> Codes:
    """As deal_rows. Groups go out largest first, n_folds at a time, which evens out the rows."""
    fold = np.empty(len(strata), dtype=FOLD_TYPE)
    dealt = 0
    for stratum in range(strata.max() + 1):
        groups = rng.permutation(np.flatnonzero(strata == stratum))
        turns = np.lexsort((rng.random(len(groups)), np.arange(len(groups)) // n_folds))
        hand = _cycle(dealt, len(groups), n_folds)
        fold[groups[np.argsort(-sizes[groups], kind="stable")]] = hand[turns]
        dealt += len(groups)
    return fold


def round_keys(rng: np.random.Generator, repeats: int) -> Sequence[int]:
    return [int(key) for key in rng.integers(2**63, size=repeats)]


def _cycle(first: int, count: int, n_folds: int) -> Codes:
    return (np.arange(first, first + count) % n_folds).astype(FOLD_TYPE)
