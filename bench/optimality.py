"""The KKT residual of any solver's path, from the data and the coefficients alone."""

import numpy as np
from scipy import sparse, special

MEANS = {
    "gaussian": lambda eta: eta,
    "binomial": special.expit,
    "poisson": np.exp,
    "multinomial": lambda eta: special.softmax(eta, axis=-1),
}
POINTS_PER_PASS = 25  # Bounds the memory for linear predictors on a million rows.
AT_LIMIT = 1e-9  # Relative rounding allowed in a coefficient that was rescaled after clamping.


def moments(x, w):
    """The mean and standard deviation of each column under weights that sum to 1."""
    mean = w @ x
    square = w @ x.multiply(x) if sparse.issparse(x) else np.einsum("i,ij,ij->j", w, x, x)
    return mean, np.sqrt(np.maximum(square - mean**2, 0))


def kkt_residuals(x, y, options, lambdas, intercepts, beta):
    """Return the worst violation at each point, in the units of lambdapath's `tol`.

    intercepts is (L, K) and beta is dense (p, L, K). The fit has an intercept and standardises.
    """
    n, p = x.shape
    w = np.asarray(options.get("weights", np.ones(n)))
    w = w / w.sum()
    mean, sd = moments(x, w)
    per_sd = np.divide(1, sd, out=np.zeros(p), where=sd > 0)[:, None, None]
    family = options["family"]
    target = y[:, None] == np.unique(y) if family == "multinomial" else y[:, None]
    offset = np.reshape(options.get("offset", 0.0), (-1, 1, 1))
    ridge_divisor = moments(y[:, None] - offset[:, 0], w)[1][0] if family == "gaussian" else 1

    residuals = []
    for start in range(0, len(lambdas), POINTS_PER_PASS):
        points = slice(start, start + POINTS_PER_PASS)
        block = beta[:, points]
        eta = (x @ block.reshape(p, -1)).reshape(n, *block.shape[1:]) + intercepts[points] + offset
        score = w[:, None, None] * (target[:, None] - MEANS[family](eta))
        total = score.sum(axis=0)
        gradient = (x.T @ score.reshape(n, -1)).reshape(block.shape) - mean[:, None, None] * total
        b = block * sd[:, None, None]
        alpha = options.get("alpha", 1.0)
        l1, l2 = lambdas[points] * alpha, lambdas[points] * (1 - alpha) / ridge_divisor
        worst = _violations(gradient * per_sd, b, block, l1, l2, options).max(axis=(0, 2))
        slope = l1 + l2 * np.abs(b).max(axis=(0, 2))
        residuals.append(np.maximum(worst, np.abs(total).max(axis=1)) / slope)
    return np.concatenate(residuals)


def _violations(gradient, b, beta, l1, l2, options):
    """How far each coefficient's gradient is from the subdifferential of its penalty."""
    factor = np.asarray(options.get("penalty_factor", np.ones(len(b))))
    factor = (factor / factor.mean())[:, None, None]
    pull = gradient - factor * l2[:, None] * b
    bound = factor * l1[:, None]
    if options.get("type_multinomial") == "grouped":
        size = np.linalg.norm(b, axis=2, keepdims=True)
        direction = b / np.where(size > 0, size, 1)
        gap = np.linalg.norm(pull - bound * direction, axis=2, keepdims=True)
        return np.where(size > 0, gap, np.maximum(gap - bound, 0))
    may_rise = beta < options.get("upper_limits", np.inf) * (1 - AT_LIMIT)
    may_fall = beta > options.get("lower_limits", -np.inf) * (1 - AT_LIMIT)
    gain_by_rising = pull - np.where(b < 0, -bound, bound)
    gain_by_falling = np.where(b > 0, bound, -bound) - pull
    return np.maximum(gain_by_rising * may_rise, gain_by_falling * may_fall).clip(min=0)
