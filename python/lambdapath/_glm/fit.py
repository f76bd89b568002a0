"""glm: from a formula and a frame to a fitted model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .. import _engine
from .._design import ModelFrame, from_formula
from .._design.values import listing
from .._inputs import Floats, as_choice, as_flag, as_integer
from .._response import Response, encode_response
from .basis import Basis
from .likelihood import Estimate, Likelihood
from .model import Glm, total_offset

# Inference holds a few dense p x p matrices, of 200 MB each at this size.
MAX_COLUMNS = 5000
_LINKS: dict[str, Callable[[Any], Any]] = {
    "gaussian": lambda mean: mean,
    "binomial": lambda mean: np.log(mean) - np.log1p(-mean),
    "poisson": np.log,
}


def glm(
    formula: str,
    data: Any,
    family: str = "gaussian",
    weights: Any = None,
    *,
    offset: Any = None,
    firth: bool = False,
    n_threads: int | None = None,
) -> Glm:
    """Fit a generalised linear model by maximum likelihood, as R's glm does.

    formula: an R formula, such as "Survived ~ Sex + Age + as.factor(Pclass)".
    data: a data frame or a dict of columns. Incomplete rows are dropped and counted.
    family: "gaussian", "binomial" or "poisson", each with its canonical link.
    weights: prior weights, as the name of a column or a value for each row. They act as counts.
    offset: added to the link, besides the formula's offset() terms.
    firth: fit by Firth's bias reduction, which is finite under separation too.

    Raises SeparationError if the likelihood has no maximum.
    """
    as_choice(family, "family", list(_LINKS))
    if (firth := as_flag(firth, "firth")) and family == "gaussian":
        raise ValueError("firth=True is for binomial and poisson; a gaussian fit has no bias")
    frame = from_formula(formula, data, family=family, weights=weights, contrasts=True)
    n_rows, n_columns = frame.x.shape
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"formula expands to {n_columns} columns, but glm's limit is {MAX_COLUMNS}; use glmnet"
        )
    response = _encode(frame, family)
    likelihood = Likelihood(
        x=frame.x,
        y=response.y[:, 0].copy(),
        weights=np.ones(n_rows) if response.weights is None else response.weights.copy(),
        offset=total_offset(frame, offset),
        family=family,
        firth=firth,
        n_threads=None if n_threads is None else as_integer(n_threads, "n_threads"),
    )
    basis = likelihood.basis(range(not frame.design.intercept, 1 + n_columns))
    estimate = _maximise(likelihood, basis, frame)
    deviance = float(likelihood.row_deviances(estimate.link).sum())
    trials = frame.y.sum(axis=1) if frame.y.ndim == 2 else None
    return Glm(
        formula=formula,
        family=family,
        firth=firth,
        classes=response.classes,
        deviance=deviance,
        null_deviance=_null_deviance(likelihood, basis),
        log_likelihood=likelihood.log_likelihood(estimate.link, deviance, trials),
        n_obs=int(np.count_nonzero(likelihood.weights)),
        dropped_rows=np.delete(
            np.arange(frame.n_rows), np.s_[:] if frame.kept is None else frame.kept
        ),
        missing=frame.missing,
        design=frame.design,
        needs_offset=offset is not None,
        _data=likelihood,
        _estimate=estimate,
        _slots=basis.slots,
        _root=basis.to_model(basis.covariance_root(likelihood.information_weights(estimate.link))),
    )


def _encode(frame: ModelFrame, family: str) -> Response:
    """As for glmnet, but a binomial response may also be proportions, with trials as weights."""
    y, weights = frame.y, frame.weights
    if weights is not None:
        _check_values(weights, (weights >= 0) & (weights < np.inf), "weights", frame)
        if not weights.any():
            raise ValueError("weights are all 0 on the complete rows")
    is_numeric = isinstance(y, np.ndarray) and y.ndim == 1
    if family == "poisson":
        _check_values(y, y >= 0, "a poisson response", frame)
    if family != "binomial" or y.ndim == 2:
        return encode_response(y, family, weights)
    if is_numeric and y.min() >= 0 and y.max() <= 1:
        classes = np.array([False, True] if y.dtype == bool else [0, 1])
        return Response(y.astype(np.float64)[:, None], weights, classes)
    if len(found := np.unique(y) if is_numeric else y.unique()) > 2:
        raise ValueError(
            f"the response has {len(found)} classes ({listing(found.tolist())}), but "
            'family="binomial" needs two. Choose the event, as in I(y == "a") ~ x, or give '
            "proportions in [0, 1] or cbind(successes, failures)"
        )
    return encode_response(y, family, weights)


def _check_values(values: Floats, valid: Any, name: str, frame: ModelFrame) -> None:
    if not valid.all():
        first = int(valid.argmin())
        row = first if frame.kept is None else frame.kept[first]
        raise ValueError(
            f"{name} must be finite and not negative, but row {row} is {values[first]}"
        )


def _maximise(likelihood: Likelihood, basis: Basis, frame: ModelFrame) -> Estimate:
    """Fit the whole model. Under separation, name the terms and the ways out."""
    try:
        return likelihood.maximise(basis)
    except _engine.SeparationError as error:
        columns = set(error.columns)
        terms = [label for label, span, _ in frame.design.spans() if not columns.isdisjoint(span)]
        names = [frame.design.names[column] for column in error.columns]
        error.args = (
            f"separation by {listing(terms)}: the response is predicted perfectly in some rows, "
            f"so the coefficients of {listing(names)} have no finite estimate. Use firth=True, "
            "fit with a penalty by glmnet, or drop the term or merge its rare levels",
        )
        raise


def _null_deviance(likelihood: Likelihood, basis: Basis) -> float:
    """The deviance of the intercept, if any, and the offset."""
    if basis.intercept and likelihood.offset is None and not likelihood.firth:
        mean = np.average(likelihood.y, weights=likelihood.weights)
        link = np.full(len(likelihood.y), _LINKS[likelihood.family](mean))
    else:
        alone = replace(likelihood, x=np.empty((len(likelihood.y), 0)))
        link = alone.maximise(alone.basis([0] if basis.intercept else [])).link
    return float(likelihood.row_deviances(link).sum())
