"""The families as Python sees them: their names, and the way from a link to a prediction."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import scipy.special

from ._inputs import Floats, as_choice, as_number, as_vector

FAMILIES = ("gaussian", "binomial", "poisson", "multinomial")
CLASSIFIERS = ("binomial", "multinomial")


def check_family(family: str) -> str:
    """Return `family`, or raise with the list of families."""
    return as_choice(family, "family", FAMILIES)


def inverse_link(family: str, link: Floats) -> Floats:
    """Return the mean of y at `link`. Multinomial classes lie along axis 1."""
    if family == "gaussian":
        return link
    if family == "poisson":
        return np.exp(link)
    mean: Floats = (
        scipy.special.expit(link) if family == "binomial" else scipy.special.softmax(link, axis=1)
    )
    return mean


def class_index(family: str, link: Floats, threshold: float | None = None) -> NDArray[Any]:
    """Return the position in `classes` of the class predicted at `link`.

    Binomial: the event where its probability is at least `threshold` (0.5 by default).
    Multinomial: the first of the most probable classes, which lie along axis 1.
    """
    if family not in CLASSIFIERS:
        raise ValueError(f'type="class" needs a binomial or multinomial fit, not a {family} one')
    if family == "multinomial":
        if threshold is not None:
            raise ValueError("threshold applies to binomial fits only, not to multinomial ones")
        return np.asarray(link.argmax(axis=1))
    threshold = 0.5 if threshold is None else as_number(threshold, "threshold")
    if not (0 <= threshold <= 1 or threshold == np.inf):  # Infinity calls no row an event.
        raise ValueError(f"threshold must be a probability in [0, 1], not {threshold}")
    return (inverse_link(family, link) >= threshold).astype(np.int8)


def as_class_rates(rate: Any, family: str, classes: NDArray[Any]) -> Floats:
    """Return each class's rate, from the rate of events or, for multinomial, from all rates."""
    if family == "binomial":
        rate = as_number(rate, "rate")
        if not 0 < rate < 1:
            raise ValueError(f"rate must lie strictly between 0 and 1, not {rate}")
        return np.array([1 - rate, rate])
    labels = classes.tolist()
    if isinstance(rate, Mapping):
        if set(rate) != set(labels):
            raise ValueError(f"rate has the keys {list(rate)}, but the classes are {labels}")
        rate = [rate[label] for label in labels]
    rates = as_vector(rate, "rate")
    if len(rates) != len(labels) or not ((rates > 0).all() and np.isclose(rates.sum(), 1)):
        raise ValueError(
            f"rate must hold {len(labels)} positive class rates that sum to 1, not {rates.tolist()}"
        )
    return rates / float(rates.sum())


def intercept_shift(family: str, current: Floats, target: Floats) -> Floats:
    """Return what Bayes' rule adds to the K intercepts when the class rates become `target`."""
    change = np.log(target) - np.log(current)
    shift: Floats = np.diff(change) if family == "binomial" else change - change.mean()
    return shift
