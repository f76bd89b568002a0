"""Independent, well-conditioned columns that span a model matrix, and their information matrix.

A vector of coefficients has 1 + p slots: the intercept (0 if there is none), then x's columns.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
lazy import scipy.linalg
lazy import scipy.sparse

from .. import _engine
from .._inputs import Floats, as_matrix, is_sparse

# R's glm calls a column aliased if less than this share of its norm is new.
_ALIASED = 1e-11
# A Gram matrix holds squares, so a new share s of a column is known only to 1e-16 / s^2.
# Below this share the rows decide, which keeps standard errors right to 8 digits.
_SUSPECT = 1e-4
# The rounding error of a combination of columns, relative to the size of its terms.
_ROUNDING = 1e-14
# Each projection gains at least 8 digits.
_PROJECTIONS = 2
_CHUNK_CELLS = 1 << 22


def linear_predictor(x: Any, coefficients: Floats, n_threads: int | None = None) -> Floats:
    """Return [1, x] @ coefficients."""
    used = np.flatnonzero(coefficients[1:]).astype(np.int64)
    if not len(used):
        return np.full(x.shape[0], coefficients[0])
    product = _engine.product(as_matrix(x), used, coefficients[1 + used, None], None, n_threads)
    link: Floats = product[:, 0] + coefficients[0]
    return link


def row_norms(x: Any, root: Floats) -> Floats:
    """Return the norm of each row of [1, x] @ root, without holding that whole product."""
    x = x.tocsr() if is_sparse(x) else x
    step = max(1, _CHUNK_CELLS // len(root))
    norms = np.empty(x.shape[0])
    for start in range(0, len(norms), step):
        rows = slice(start, start + step)
        norms[rows] = np.linalg.norm(x[rows] @ root[1:] + root[0], axis=1)
    return norms


@dataclass(frozen=True, eq=False)
class _Gram:
    """Z' W Z, where column j of Z is (slot j of [1, x] - centre[j]) / scale[j].

    norms: the weighted norms of the columns of [1, x] themselves.
    """

    matrix: Floats
    centre: Floats
    scale: Floats
    norms: Floats

    @staticmethod
    def of(x: Any, weights: Floats, intercept: bool, n_threads: int | None) -> _Gram:
        centre, scale, matrix = np.zeros(0), np.ones(0), np.array([[weights.sum()]])
        if x.shape[1]:
            centre, scale, matrix = _engine.weighted_gram(as_matrix(x), weights, n_threads)
        centre, scale = np.append(0, centre), np.append(1, scale)
        norms = np.hypot(np.sqrt(matrix.diagonal()) * scale, np.sqrt(matrix[0, 0]) * centre)
        if intercept:
            return _Gram(matrix, centre, scale, norms)
        size = np.hypot(centre, scale * (matrix.diagonal() > 0))
        size[size == 0] = 1
        spread, shift = scale / size, centre / size
        matrix = matrix * spread + np.outer(matrix[:, 0], shift)
        matrix = matrix * spread[:, None] + np.outer(shift, matrix[0])
        return _Gram(matrix, np.zeros_like(centre), size, norms)

    def unscaled(self, slots: list[int], coefficients: Floats) -> Floats:
        """Turn coefficients of Z's `slots`, along axis 0, into coefficients of [1, x]."""
        full = np.zeros((len(self.scale), *coefficients.shape[1:]))
        full[slots] = (coefficients.T / self.scale[slots]).T
        full[0] -= self.centre @ full
        return full


@dataclass(eq=False)
class Basis:
    """The columns of a model that are not aliased.

    x: the model matrix, but a column that is nearly a combination of earlier ones (year^3, after
        year and year^2) is replaced by what is new in it.
    slots: the slots in use, ascending.
    replaced: for each such slot, the coefficients of the model matrix that give its new column.
    """

    x: Any
    intercept: bool
    n_threads: int | None
    slots: list[int] = field(default_factory=list)
    replaced: dict[int, Floats] = field(default_factory=dict)

    def first(self, rank: int) -> Basis:
        """Return the basis of the model that has only the first `rank` of these slots."""
        return replace(self, slots=self.slots[:rank])

    def to_model(self, coefficients: Floats) -> Floats:
        """Turn coefficients of the basis, along axis 0, into those of the model matrix."""
        converted = coefficients.copy()
        for slot, combination in self.replaced.items():
            converted[:slot] += np.multiply.outer(combination[:slot], coefficients[slot])
        return converted

    def covariance_root(self, weights: Floats) -> Floats:
        """Return R, (1 + p, rank), such that R R' inverts X' diag(weights) X on the basis."""
        if not self.slots:
            return np.zeros((1 + self.x.shape[1], 0))
        gram = _Gram.of(self.x, weights, self.intercept, self.n_threads)
        try:
            lower = np.linalg.cholesky(gram.matrix[np.ix_(self.slots, self.slots)])
        except np.linalg.LinAlgError:
            raise _engine.ConvergenceError(
                "the information matrix is singular at the estimate, so there are no standard "
                "errors: some coefficient rests only on rows that are fitted exactly"
            ) from None
        inverse = scipy.linalg.solve_triangular(lower, np.eye(len(lower)), lower=True)
        return gram.unscaled(self.slots, inverse.T)


def find_basis(x: Any, weights: Floats, candidates: list[int], n_threads: int | None) -> Basis:
    """Keep, from left to right as R does, each candidate slot that the earlier ones do not span.

    This is a Cholesky factorisation that skips columns; it holds the factor's inverse.
    """
    intercept = 0 in candidates
    basis = Basis(x, intercept, n_threads)
    gram = _Gram.of(x, weights, intercept, n_threads)
    norms = gram.norms
    inverse = np.zeros_like(gram.matrix)
    for slot in candidates:
        rank = len(basis.slots)
        earlier = inverse[:rank, :rank]
        known, new = _split(gram, basis.slots, earlier, slot)
        if _is_constant(gram, slot):
            continue
        if new < _SUSPECT**2 * gram.matrix[slot, slot]:
            column, combination = _new_part(basis, gram, earlier, weights, slot)
            combination = basis.to_model(combination)
            floor = max(_ALIASED * norms[slot], _ROUNDING * (np.abs(combination) @ norms))
            if weights @ np.square(column / floor) <= 1:
                continue
            basis.x = _with_column(basis.x, slot - 1, column, copy=not basis.replaced)
            basis.replaced[slot] = combination
            gram = _Gram.of(basis.x, weights, intercept, n_threads)
            known, new = _split(gram, basis.slots, earlier, slot)
        inverse[rank, : rank + 1] = np.append(-known @ earlier, 1) / np.sqrt(new)
        basis.slots.append(slot)
    return basis


def _is_constant(gram: _Gram, slot: int) -> bool:
    """Whether a column is 0, or varies by no more than rounding about its centre."""
    spread = np.sqrt(gram.matrix[slot, slot]) * gram.scale[slot]
    return not spread > _ALIASED * gram.norms[slot]


def _split(gram: _Gram, slots: list[int], inverse: Floats, slot: int) -> tuple[Floats, float]:
    """Return a column's coordinates in the span of `slots`, and the squared norm of the rest."""
    known = inverse @ gram.matrix[slots, slot]
    return known, float(gram.matrix[slot, slot] - known @ known)


def _new_part(
    basis: Basis, gram: _Gram, inverse: Floats, weights: Floats, slot: int
) -> tuple[Floats, Floats]:
    """Return a column less its projection on the basis, and the coefficients that give that."""
    combination = gram.unscaled([slot], gram.scale[[slot]])
    column = linear_predictor(basis.x, combination, basis.n_threads)
    for _ in range(_PROJECTIONS):
        weighted = weights * column / gram.scale[slot]
        sums = np.append(weighted.sum(), basis.x.T @ weighted)
        overlap = ((sums - gram.centre * sums[0]) / gram.scale)[basis.slots]
        step = gram.unscaled(basis.slots, inverse.T @ (inverse @ overlap)) * gram.scale[slot]
        column -= linear_predictor(basis.x, step, basis.n_threads)
        combination -= step
    return column, combination


def _with_column(x: Any, index: int, column: Floats, *, copy: bool) -> Any:
    if is_sparse(x):
        pieces = [x[:, :index], scipy.sparse.csc_array(column[:, None]), x[:, index + 1 :]]
        return scipy.sparse.hstack(pieces, format="csc")
    x = np.array(x, np.float64, order="F") if copy else x
    x[:, index] = column
    return x
