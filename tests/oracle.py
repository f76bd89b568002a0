"""The objective and its optimality conditions, recomputed without the engine.

Sums run in long double on centred columns. A model is a (1 + p, K) array, intercept first, where K
is 1 except for multinomial.
"""

import numpy as np
from scipy import optimize, sparse

EPSILON = np.finfo(float).eps
# What a gradient summed in double may lose, per unit of the terms that go into it.
ROUNDING = 64 * EPSILON
# Larger terms in a link earn no more allowance, or a model that has diverged would excuse itself.
LARGEST_TERMS = 1e10
# At lambda 0 the yardstick is this share of the mean absolute residual.
UNPENALISED_YARDSTICK = 1e-4


def _shares(y, family):
    """Return y as (n, K), and the row totals that belong in the weights."""
    y = np.asarray(y)
    if family in ("gaussian", "poisson"):
        return y.astype(float)[:, None], 1.0
    counts = y.astype(float) if y.ndim == 2 else 1.0 * (y[:, None] == np.unique(y))
    totals = counts.sum(axis=1)
    return counts / np.where(totals > 0, totals, 1)[:, None], totals


def _log_softmax(eta):
    """Keeps its relative accuracy for a probability next to 1."""
    shifted = eta - eta.max(axis=1, keepdims=True)
    others = np.exp(np.sort(shifted, axis=1)[:, :-1]).sum(axis=1, keepdims=True)
    return shifted - np.log1p(others)


def _x_log_x(y):
    return y * np.log(np.where(y > 0, y, 1))


class Problem:
    """What glmnet's arguments ask for. Rows of weight 0 are dropped at once."""

    def __init__(
        self,
        x,
        y,
        *,
        family="gaussian",
        alpha=1.0,
        weights=None,
        offset=None,
        standardize=True,
        intercept=True,
        penalty_factor=None,
        lower_limits=-np.inf,
        upper_limits=np.inf,
        exclude=(),
        type_multinomial="ungrouped",
        precision=np.longdouble,
    ):
        self.family, self.alpha, self.intercept = family, alpha, intercept
        self.grouped = type_multinomial == "grouped"
        n, p = x.shape
        y, totals = _shares(y, family)
        self.n_links = y.shape[1] if family == "multinomial" else 1
        weights = np.asarray(np.ones(n) if weights is None else weights, precision) * totals
        rows = weights > 0
        self.total_weight = weights.sum()
        self.w = weights[rows] / self.total_weight
        self.y = y[rows].astype(precision)
        offset = np.zeros((n, self.n_links)) if offset is None else offset
        self.offset = np.asarray(offset, precision).reshape(n, -1)[rows]

        x = (x.toarray() if sparse.issparse(x) else np.asarray(x))[rows].astype(precision)
        constant = (x == x[0]).all(axis=0)
        self._set_columns(x, constant, standardize)

        factors = np.ones(p) if penalty_factor is None else np.array(penalty_factor, float)
        excluded = np.isinf(factors) | np.isin(np.arange(p), exclude)
        factors[excluded] = 1
        self.v = factors * p / factors.sum()
        stands_for_intercept = (x[0] != 0) & (not intercept and not standardize)
        self.usable = ~excluded & (~constant | stands_for_intercept)
        self.lower = np.broadcast_to(lower_limits, p)[:, None]
        self.upper = np.broadcast_to(upper_limits, p)[:, None]

        self.ridge_scale = 1.0
        if family == "gaussian":
            target = (self.y - self.offset)[:, 0]
            self.ridge_scale = np.sqrt(self.w @ (target - intercept * (self.w @ target)) ** 2)

    def _set_columns(self, x, constant, standardize):
        """Set z = (x - centre) / unit, of mean square 1. The centre is 0 without an intercept."""
        anchor = x[self.w.argmax()]
        deviations = x - anchor
        shift = self.w @ deviations
        deviations -= shift
        sd = np.sqrt(self.w @ deviations**2)
        self.s = np.where(constant | (not standardize), 1, sd)
        self.centre = (anchor + shift) * self.intercept
        unit = sd if self.intercept else np.hypot(sd, anchor + shift)
        self.unit = np.where(unit > 0, unit, 1)
        self.z = (deviations if self.intercept else x) / self.unit
        self.z_size = abs(self.z)

    def _respond(self, eta):
        """Return y - mu, the curvature and half the unit deviance."""
        y = self.y
        if self.family == "gaussian":
            return y - eta, np.ones_like(eta), (y - eta)[:, 0] ** 2 / 2
        if self.family == "poisson":
            mu = np.exp(eta)
            return y - mu, mu, (_x_log_x(y) - y * eta - y + mu)[:, 0]
        log_mu = _log_softmax(np.c_[0 * eta, eta] if self.family == "binomial" else eta)
        mu, rest = np.exp(log_mu), -np.expm1(log_mu)
        links = slice(-self.n_links, None)
        residual = y * rest - (1 - y) * mu
        return residual[:, links], (mu * rest)[:, links], (_x_log_x(y) - y * log_mu).sum(axis=1)

    def _link(self, model):
        """Return eta, the size of the terms summed in each entry, and the intercepts' rounding.

        Under huge column means the intercept is a rounded difference of huge terms. It is moved
        to its best value within that rounding.
        """
        model = model.astype(self.w.dtype)
        active = model[1:].any(axis=1)
        slopes = (self.unit[:, None] * model[1:])[active]
        level = model[0] + self.centre @ model[1:]
        eta = self.offset + level + self.z[:, active] @ slopes
        size = abs(self.offset) + abs(level) + self.z_size[:, active] @ abs(slopes)
        play = 8 * EPSILON * (abs(self.centre) @ abs(model[1:]))
        play = (play + play.max() * (self.n_links > 1)) * (play.max() > ROUNDING * size.mean() / 8)
        if play.any():
            eta = eta + self._best_shift(eta, play)
        if self.family == "gaussian":
            return eta, np.minimum(size, LARGEST_TERMS * abs(self.y).max() + abs(self.offset)), play
        return eta, 1 + np.minimum(size, LARGEST_TERMS), play

    def _best_shift(self, eta, play):
        shift = np.zeros_like(play)
        for k in list(range(self.n_links)) * (4 if self.n_links == 1 else 30):
            residual, curvature, _ = self._respond(eta + shift)
            step = (self.w @ residual[:, k]) / max(self.w @ curvature[:, k], 1e-300)
            shift[k] = np.clip(shift[k] + step, -play[k], play[k])
        return shift

    def deviance(self, model):
        """Return the deviance per unit of weight, and what rounding in double may add to it."""
        eta, size, _ = self._link(model)
        residual, curvature, half = self._respond(eta)
        rounding = ROUNDING * self.w @ ((abs(residual) + curvature) * size).sum(axis=1)
        return 2 * self.w @ half, rounding

    def objective(self, model, lam):
        """The penalised loss, less the loss of the saturated model."""
        b = self.s[:, None] * model[1:]
        lasso = np.sqrt((b**2).sum(axis=1)) if self.grouped else abs(b).sum(axis=1)
        ridge = (b**2).sum(axis=1) / (2 * self.ridge_scale)
        penalty = self.v @ (self.alpha * lasso + (1 - self.alpha) * ridge)
        return float(self.deviance(model)[0] / 2 + lam * penalty)

    def _violations(self, beta, gradient, lam):
        """The distance of each column from its optimality condition, per unit of the column."""
        b = self.s[:, None] * beta
        weight = (lam * self.v * self.s / self.unit)[:, None]
        pull = gradient - weight * (1 - self.alpha) * b / self.ridge_scale
        size = np.sqrt((b**2).sum(axis=1, keepdims=True)) if self.grouped else abs(b)
        pull -= weight * self.alpha * b / np.where(size > 0, size, 1)
        blocked = np.where(pull > 0, beta >= self.upper, beta <= self.lower)
        pull = np.where(blocked, 0, abs(pull))
        if self.grouped:
            pull = np.sqrt((pull**2).sum(axis=1, keepdims=True))
        return (pull - weight * self.alpha * (size == 0)).max(axis=1), size.max()

    def kkt(self, model, lam, support=None, enough=np.inf):
        """The largest violation over its yardstick, after allowing for rounding in double.

        With a support, only those columns are in the problem. An infeasible model gets infinity.
        Above `enough`, the intercepts are searched within their rounding for a lower value.
        """
        beta = model[1:]
        usable = self.usable if support is None else self.usable & support
        within = (self.lower <= beta) & (beta <= self.upper) & np.isfinite(beta)
        if not within.all() or beta[~usable].any() or (model[0].any() and not self.intercept):
            return np.inf
        eta, size, play = self._link(model)
        found = self._kkt_at(beta, lam, usable, eta, size)
        if found <= enough or not (np.isfinite(found) and play.any()):
            return found
        start = np.zeros(self.n_links)
        return optimize.minimize(
            lambda shift: self._kkt_at(beta, lam, usable, eta + play * shift, size),
            start,
            method="Nelder-Mead",
            bounds=[(-1, 1)] * self.n_links,
            options={
                "initial_simplex": np.r_[[start], np.eye(self.n_links) / 2],
                "xatol": 1e-9,
                "fatol": np.inf,
            },
        ).fun

    def _kkt_at(self, beta, lam, usable, eta, size):
        residual, curvature, _ = self._respond(eta)
        weighted = self.w[:, None] * residual
        violation, largest = self._violations(beta, self.z.T @ weighted, lam)

        spread = abs(weighted).sum()
        slope = lam * (self.alpha + (1 - self.alpha) * largest / self.ridge_scale)
        yardstick = slope * np.minimum(1, self.v) * self.s / self.unit
        penalised = usable & (self.v * lam > 0)
        free = yardstick[penalised].min(initial=spread if lam else UNPENALISED_YARDSTICK * spread)
        yardstick = np.where(penalised, yardstick, free)

        terms = (abs(weighted) + self.w[:, None] * curvature * size).sum(axis=1)
        typical = spread + (self.w @ curvature).sum() * np.sqrt(self.w @ size.max(axis=1) ** 2)
        excess = violation - ROUNDING * (self.z_size.T @ terms + typical)
        excess, yardstick = excess[usable], yardstick[usable]
        if self.intercept:
            level = abs(weighted.sum(axis=0)).max() - ROUNDING * (terms.sum() + typical)
            excess, yardstick = np.r_[excess, level], np.r_[yardstick, free]
        failing = ~(excess <= 0)
        with np.errstate(divide="ignore", over="ignore"):
            return float((excess[failing] / yardstick[failing]).max(initial=0))

    def separates(self, columns):
        """Whether the loss falls for ever along the intercept and these columns, within limits.

        A linear programme looks for a direction that harms no row and helps at least one.
        """
        columns = columns & self.usable
        if self.family == "gaussian" or not columns.any():
            return False
        z = self.z[:, columns]
        if self.intercept:
            z = z - np.sort(z, axis=0)[len(z) // 2]
        z = z / [np.median(abs(column[column != 0])) for column in z.T]
        z = np.c_[np.full(len(z), float(self.intercept)), z]
        z = z / np.maximum(abs(z).max(axis=1, keepdims=True), 1e-300)
        margins = self._margins(z.astype(float))
        lower = np.r_[-np.inf, np.where(np.isinf(self.lower[columns, 0]), -np.inf, 0)]
        upper = np.r_[np.inf, np.where(np.isinf(self.upper[columns, 0]), np.inf, 0)]
        result = optimize.milp(
            -margins.sum(axis=0),
            constraints=optimize.LinearConstraint(margins, 0, 1),
            bounds=optimize.Bounds(np.tile(lower, self.n_links), np.tile(upper, self.n_links)),
        )
        if not result.success:
            raise UndecidedError(result.message)
        return -result.fun > 0.5  # The optimum is 0, or at least 1.

    def _margins(self, z):
        """Rows m such that a direction d harms no observation exactly when m @ d >= 0."""
        if self.family == "poisson":
            return np.r_[-z, z[self.y[:, 0] > 0]]
        links = np.eye(self.y.shape[1])[:, -self.n_links :]
        return np.concatenate(
            [
                np.kron(links[seen] - links[other], z[self.y[:, seen] > 0])
                for seen in range(len(links))
                for other in range(len(links))
                if other != seen
            ]
        )


class UndecidedError(Exception):
    """The linear programme was too ill-conditioned to give a verdict."""
