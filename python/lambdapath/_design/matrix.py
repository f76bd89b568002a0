"""Products of numeric columns and indicators, laid out as one dense or sparse matrix."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import scipy.sparse

from .._inputs import Floats

# x is sparse if it has more columns than this, and at most this share of its cells is stored.
# Below that width the engine is faster on dense x; at that share CSC needs half the memory.
_SPARSE_MIN_COLUMNS = 64
_SPARSE_MAX_DENSITY = 1 / 3


class Part(NamedTuple):
    """One operand of a product: an (n, width) matrix, or indicators.

    Row i of indicators has a 1 in column codes[i], or nowhere if that is negative.
    """

    matrix: NDArray[Any] | None
    codes: NDArray[np.intp] | None
    width: int


def assemble(terms: Sequence[Sequence[Part]], n_rows: int, named: Sequence[Any]) -> Any:
    """Return the terms side by side. A lone matrix is returned as it is, without a copy.

    named[t].label names term t, should its product overflow.
    """
    if len(terms) == 1 and len(terms[0]) == 1 and terms[0][0].matrix is not None:
        return terms[0][0].matrix
    widths = [prod(part.width for part in term) for term in terms]
    stored = sum(prod(part.width for part in term if part.codes is None) for term in terms)
    if sum(widths) > _SPARSE_MIN_COLUMNS and stored <= _SPARSE_MAX_DENSITY * sum(widths):
        pieces = [
            _sparse_term(term, (n_rows, width), name)
            for term, width, name in zip(terms, widths, named, strict=True)
        ]
        return scipy.sparse.csc_array(scipy.sparse.hstack(pieces, format="csc"))
    x = np.zeros((n_rows, sum(widths)), order="F")
    start = 0
    for term, width, name in zip(terms, widths, named, strict=True):
        _fill_dense(x[:, start : start + width], term, name)
        start += width
    return x


def _fill_dense(out: Floats, term: Sequence[Part], name: Any) -> None:
    if len(term) == 1 and term[0].matrix is not None:
        out[:] = term[0].matrix
        return
    for rows, columns, values in _entries(term, len(out), name):
        out[rows, columns] = values


def _sparse_term(term: Sequence[Part], shape: tuple[int, int], name: Any) -> Any:
    if len(term) == 1 and term[0].matrix is not None:
        return scipy.sparse.csc_array(term[0].matrix, dtype=np.float64)
    entries = zip(*_entries(term, shape[0], name), strict=True)
    rows, columns, values = map(np.concatenate, entries)
    return scipy.sparse.csc_array((values, (rows, columns)), shape=shape)


def _entries(
    term: Sequence[Part], n_rows: int, name: Any
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp], Floats]]:
    """Yield (rows, columns, values), once for each choice of one column from every matrix."""
    present = np.ones(n_rows, dtype=bool)
    columns = np.zeros(n_rows, dtype=np.intp)
    choices = []
    stride = 1
    for part in term:
        if part.codes is not None:
            present &= part.codes >= 0
            columns += part.codes * stride
        elif part.matrix is not None:
            choices.append([(k * stride, part.matrix[:, k]) for k in range(part.width)])
        stride *= part.width
    rows = np.flatnonzero(present)
    columns = columns[rows]
    for chosen in product(*choices):
        with np.errstate(all="ignore"):
            values = prod((column[rows] for _, column in chosen), start=np.ones(len(rows)))
        if not np.isfinite(values).all():
            raise ValueError(f"{name.label} must be finite, but the product overflows")
        yield rows, columns + sum(shift for shift, _ in chosen), values
