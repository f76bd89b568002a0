"""Two ways to train on rare events. After either, with_prevalence restores the true rate."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._folds import encode_labels, generator, label_vector
from ._inputs import Floats, Indices, as_number, as_vector
from ._outcomes import require


def downsample(y: Any, ratio: float = 5, *, seed: Any = 0) -> Indices:
    """Return the rising positions of every case, and of `ratio` random controls for each.

    The cases are the rarest class. Each other class is cut to `ratio` times their number, rounded
    to the nearest row, or kept whole if it has no more than that.
    """
    ratio = as_number(ratio, "ratio")
    if not 0 < ratio < np.inf:
        raise ValueError(f"ratio must be a positive, finite number of controls, not {ratio}")
    rng = generator(seed)
    counts = np.bincount(codes := _class_codes(y))
    cases = len(counts) - 1 - counts[::-1].argmin()  # Of equal classes, the last: the event.
    wanted = max(1, round(min(ratio * counts[cases], len(codes))))
    members = np.split(np.argsort(codes, kind="stable"), counts.cumsum()[:-1])
    kept = [
        rows if code == cases or len(rows) <= wanted else rng.choice(rows, wanted, replace=False)
        for code, rows in enumerate(members)
    ]
    return np.sort(np.concatenate(kept)).astype(np.int64, copy=False)


def balanced_weights(y: Any, weights: Any = None) -> Floats:
    """Return row weights of mean 1 that give every class the same total.

    weights: weights that the rows already have; they keep their proportions within each class.
    """
    codes = _class_codes(y)
    prior = np.ones(len(codes)) if weights is None else as_vector(weights, "weights")
    if len(prior) != len(codes):
        raise ValueError(f"weights has {len(prior)} values, but y has {len(codes)} rows")
    require((prior >= 0) & (prior < np.inf), prior, "weights must be finite and not negative")
    prior = prior / (prior.max() or 1)
    totals = np.bincount(codes, prior)
    if not totals.all():
        raise ValueError("weights are 0 in every row of one class of y, so it cannot be balanced")
    balanced: Floats = prior / totals[codes] * (len(codes) / len(totals))
    return balanced


def _class_codes(y: Any) -> NDArray[Any]:
    classes, codes = encode_labels(label_vector(y, "y"), "y")
    if len(classes) < 2:
        found = f"only one class ({classes.tolist()[0]!r})" if len(classes) else "no rows"
        raise ValueError(f"y has {found}, but two classes are needed")
    if classes.dtype.kind == "f" and len(classes) > 2 and (classes % 1).any():
        raise ValueError(f"y must hold class labels, but has {len(classes)} distinct measurements")
    return codes
