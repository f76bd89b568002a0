"""The data of a glm, and its fits: the whole model, or one with some coefficients held fixed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy import scipy.special

from .. import _engine
from .._families import inverse_link
from .._inputs import Floats, as_matrix, is_sparse
from .._measures import Predictions
from .basis import Basis, find_basis, linear_predictor, row_norms

# The tightest tolerance that the engine promises.
_TOL = 1e-9
# Firth's iteration converges linearly. It stops when no link moves by more than this.
_FIRTH_TOL = 1e-9
_FIRTH_MAX_FITS = 2000
_THINNING, _SAMPLE_ROWS = 31, 2000  # A prime step does not fall in with a regular layout.


@dataclass(frozen=True, eq=False)
class Estimate:
    """A fit.

    coefficients: on the model matrix, in the 1 + p slots of basis.py; 0 where aliased.
    objective: what was minimised. That is the deviance, less log det(information) for Firth.
    """

    coefficients: Floats
    link: Floats
    objective: float


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The rows of a fit. Binomial y is the share of events; weights count trials, as in R."""

    x: Any
    y: Floats
    weights: Floats
    offset: Floats | None
    family: str
    firth: bool
    n_threads: int | None

    def basis(self, slots: Iterable[int]) -> Basis:
        return find_basis(self.x, self.weights, list(slots), self.n_threads)

    def variance(self, link: Floats) -> Floats:
        """The variance function, which is also the slope of the mean in the link."""
        if self.family == "binomial":
            tail = np.exp(-np.abs(link))
            return np.asarray(tail / np.square(1 + tail))
        return np.exp(link) if self.family == "poisson" else np.ones_like(link)

    def row_deviances(self, link: Floats) -> Floats:
        link = np.where(self.weights > 0, link, 0)
        deviances = Predictions(self.family, self.y[:, None], link[:, None, None]).deviance()
        return np.maximum(self.weights * deviances[:, 0], 0)

    def information_weights(self, link: Floats) -> Floats:
        return self.weights * self.variance(np.where(self.weights > 0, link, 0))

    def residuals(self, link: Floats) -> Floats:
        """y less its mean, without cancellation where a probability is near 1."""
        if self.family == "binomial":
            return np.asarray(
                self.y * scipy.special.expit(-link) - (1 - self.y) * scipy.special.expit(link)
            )
        return self.y - inverse_link(self.family, link)

    def log_likelihood(self, link: Floats, deviance: float, trials: Floats | None) -> float:
        """R's logLik. `trials` are the row totals of cbind(successes, failures), if used."""
        used = self.weights > 0
        y, weights = self.y[used], self.weights[used]
        if self.family == "gaussian":
            with np.errstate(divide="ignore"):  # An exact fit has infinite likelihood.
                spread = np.log(2 * np.pi * deviance / len(y))
            return float(np.log(weights).sum() - len(y) * (spread + 1)) / 2
        if self.family == "poisson":
            saturated = weights @ (scipy.special.xlogy(y, y) - y - scipy.special.gammaln(y + 1))
            return float(saturated - deviance / 2)
        size = trials[used] if trials is not None and trials.max() > 1 else weights
        return _binomial_log_likelihood(y, link[used], size, weights / size)

    def maximise(
        self, free: Basis, *, whole: Basis | None = None, start: Floats | None = None
    ) -> Estimate:
        """Fit the coefficients of `free`, and hold the others at `start` (by default 0).

        whole: the model whose information gives Firth's penalty, if it is larger than `free`.
        All of `start` goes into the offset. The held part alone may be huge, and cancel.
        """
        offset, step = self.offset, None
        if start is not None:
            offset = linear_predictor(self.x, start, self.n_threads)
            offset += 0 if self.offset is None else self.offset
            step = np.zeros_like(start)
        if self.firth:
            step, link, penalty = self._firth(free, whole or free, offset, step)
        else:
            step = self._rough_fit(free) if step is None else step
            step, link = self._solve(free, self.y, self.weights, offset, step)
            penalty = 0.0
        coefficients = free.to_model(step) + (0 if start is None else start)
        return Estimate(coefficients, link, float(self.row_deviances(link).sum()) + penalty)

    def _rough_fit(self, free: Basis) -> Floats | None:
        """On tall data, a fit to a sample of the rows, which saves half of Newton's steps."""
        tall = len(self.y) >= _THINNING * max(_SAMPLE_ROWS, 100 * len(free.slots))
        if not tall or self.family == "gaussian" or is_sparse(free.x):
            return None
        rows = slice(None, None, _THINNING)
        sample = replace(free, x=np.asfortranarray(free.x[rows]))
        y, weights = self.y[rows].copy(), self.weights[rows].copy()
        offset = None if self.offset is None else self.offset[rows].copy()
        try:
            return self._solve(sample, y, weights, offset, None)[0]
        except ValueError, _engine.ConvergenceError:  # The sample may be separated, or one class.
            return None

    def _solve(
        self, free: Basis, y: Floats, weights: Floats, offset: Floats | None, start: Floats | None
    ) -> tuple[Floats, Floats]:
        """Return the maximum-likelihood coefficients of the basis, and their link."""
        coefficients = np.zeros(1 + self.x.shape[1])
        options = _engine.Options()
        options.family, options.lambdas, options.tol = self.family, np.zeros(1), _TOL
        options.standardize, options.intercept = False, 0 in free.slots
        options.n_threads = self.n_threads
        if any(free.slots):
            x = free.x
            options.exclude = sorted(set(range(x.shape[1])) - {slot - 1 for slot in free.slots})
            options.warm_start = None if start is None else start[:, None]
        else:
            x = np.zeros((len(y), 1))  # The engine needs a column.
        if free.slots:
            column = None if offset is None else offset[:, None]
            [[path]] = _engine.fit(as_matrix(x), y[:, None], weights, column, [options])
            coefficients[0] = path.intercepts[0]
            coefficients[1 + path.rows] = path.values
        return coefficients, self._link(free, coefficients, offset)

    def _link(self, free: Basis, coefficients: Floats, offset: Floats | None) -> Floats:
        link = linear_predictor(free.x, coefficients, self.n_threads)
        return link if offset is None else link + offset

    def _firth(
        self, free: Basis, whole: Basis, offset: Floats | None, start: Floats | None
    ) -> tuple[Floats, Floats, float]:
        """Return Firth's coefficients, their link, and -log det(information) there.

        His estimate is the maximum-likelihood fit after a row of leverage h gains h/2 events
        and, for binomial, h/2 non-events. The leverages depend on the fit, so repeat.
        """
        used = self.weights > 0
        link = np.zeros(len(self.y)) if start is None else self._link(free, start, offset)
        coefficients, moved = start, np.inf
        for _ in range(_FIRTH_MAX_FITS):
            information = self.information_weights(link)
            root = whole.covariance_root(information)
            if coefficients is not None and moved <= _FIRTH_TOL:
                return coefficients, link, 2 * float(np.linalg.slogdet(root[whole.slots])[1])
            leverage = information * np.square(np.where(used, row_norms(whole.x, root), 0))
            weights = self.weights + leverage if self.family == "binomial" else self.weights
            y = (self.weights * self.y + leverage / 2) / np.where(used, weights, 1)
            earlier = link
            coefficients, link = self._solve(free, y, weights, offset, coefficients)
            moved = np.max((np.abs(link - earlier) / (1 + np.abs(link)))[used])
        raise _engine.ConvergenceError(f"Firth's fit did not settle in {_FIRTH_MAX_FITS} steps")


def _binomial_log_likelihood(y: Floats, link: Floats, size: Floats, repeats: Floats) -> float:
    """Each row is `repeats` draws of `size` trials. As in R, the counts are rounded."""
    events, size = np.round(size * y), np.round(size)
    each = events * link - size * (np.maximum(link, 0) + np.log1p(np.exp(-np.abs(link))))
    mixed = (events > 0) & (events < size)
    events, size = events[mixed], size[mixed]
    each[mixed] -= np.log1p(size) + scipy.special.betaln(events + 1, size - events + 1)
    return float(repeats @ each)
