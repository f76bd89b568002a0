"""From glmnet's arguments to a prepared problem, and from a problem to fitted paths."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _engine
from ._extras import require
from ._inputs import (
    Floats,
    Indices,
    as_choice,
    as_flag,
    as_integer,
    as_matrix,
    as_number,
    as_offset,
    as_vector,
)
from ._models import Models
from ._path import GlmnetPath
from ._response import Response, encode_response


@dataclass(frozen=True, eq=False)
class Problem:
    """Data and options in the engine's types.

    offset: (n, K) or None; it includes a formula's offset() terms.
    options: the fields of _engine.Options, all but alpha.
    kept: for a formula that dropped incomplete rows, the rows of the frame that remain.
    n_dropped: how many it dropped.
    """

    x: _engine.Matrix
    response: Response
    offset: Floats | None
    family: str
    options: dict[str, Any]
    needs_offset: bool
    design: Any = None
    kept: Indices | None = None
    n_dropped: int = 0


def prepare(
    x: Any,
    y: Any,
    *,
    family: str = "gaussian",
    weights: Any = None,
    offset: Any = None,
    lambdas: Any = None,
    n_lambda: int = 100,
    lambda_min_ratio: float | None = None,
    standardize: bool = True,
    intercept: bool = True,
    penalty_factor: Any = None,
    lower_limits: Any = -np.inf,
    upper_limits: Any = np.inf,
    exclude: Any = None,
    max_df: int | None = None,
    relax: bool = False,
    type_multinomial: str = "ungrouped",
    tol: float = 1e-3,
    n_threads: int | None = None,
) -> Problem:
    """Convert the arguments of glmnet, all but alpha and progress."""
    matrix = as_matrix(x)
    response = encode_response(y, family, weights)
    options: dict[str, Any] = {
        "family": family,
        "n_lambda": as_integer(n_lambda, "n_lambda"),
        "standardize": as_flag(standardize, "standardize"),
        "intercept": as_flag(intercept, "intercept"),
        "relax": as_flag(relax, "relax"),
        "type_multinomial": as_choice(
            type_multinomial, "type_multinomial", ("ungrouped", "grouped")
        ),
        "tol": as_number(tol, "tol"),
        "lower_limits": as_vector(lower_limits, "lower_limits"),
        "upper_limits": as_vector(upper_limits, "upper_limits"),
        "exclude": [] if exclude is None else [int(j) for j in exclude],
    }
    for name, value, convert in (
        ("lambdas", lambdas, as_vector),
        ("lambda_min_ratio", lambda_min_ratio, as_number),
        ("penalty_factor", penalty_factor, as_vector),
        ("max_df", max_df, as_integer),
        ("n_threads", n_threads, as_integer),
    ):
        options[name] = None if value is None else convert(value, name)
    if offset is not None:
        offset = as_offset(offset, matrix.shape[0], response.y.shape[1])
    return Problem(matrix, response, offset, family, options, offset is not None)


def fit_paths(
    problem: Problem,
    alphas: Sequence[float],
    left_out: Sequence[Indices] = (),
    *,
    progress: bool = False,
) -> list[list[GlmnetPath]]:
    """Fit all rows, then each fold at the same lambdas, in one engine call: [alpha][1 + fold]."""
    options = [_engine_options(problem, alpha) for alpha in alphas]
    response = problem.response
    with _progress_bar(as_flag(progress, "progress")) as report:
        fitted = _engine.fit(
            problem.x, response.y, response.weights, problem.offset, options, left_out, report
        )
    shares = response.class_shares()
    return [
        [_wrap(path, problem, each.alpha, shares) for path in paths]
        for each, paths in zip(options, fitted, strict=True)
    ]


def _engine_options(problem: Problem, alpha: float) -> _engine.Options:
    options = _engine.Options()
    options.alpha = as_number(alpha, "alpha")
    for name, value in problem.options.items():
        if value is not None:
            setattr(options, name, value)
    return options


@contextmanager
def _progress_bar(shown: bool) -> Iterator[Any]:
    """Yield the engine's progress callback, or None."""
    if not shown:
        yield None
        return
    with require("tqdm.auto", "progress").tqdm(unit="model") as bar:

        def report(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield report
        bar.total = bar.n  # A path that stops early is complete all the same.


def _wrap(path: _engine.Path, problem: Problem, alpha: float, shares: Floats | None) -> GlmnetPath:
    n_rows, n_predictors = problem.response.y.shape
    relaxed = path.relaxed
    return GlmnetPath(
        family=problem.family,
        alpha=alpha,
        lambdas=path.lambdas,
        df=path.df,
        null_deviance=path.null_deviance,
        stop_reason=path.stop_reason,
        classes=problem.response.classes,
        n_obs=n_rows,
        n_dropped=problem.n_dropped,
        n_features=problem.x.shape[1],
        needs_offset=problem.needs_offset,
        null_above=path.null_above,
        class_shares=shares,
        prevalence=None,
        design=problem.design,
        penalised=Models.from_engine(path, n_predictors),
        relaxed=None if relaxed is None else Models.from_engine(relaxed, n_predictors),
        has_refit=None if relaxed is None else path.has_refit,
        work=path.work,
    )


def glmnet(
    x: Any, y: Any, *, alpha: float = 1.0, progress: bool = False, **options: Any
) -> GlmnetPath:
    return fit_paths(prepare(x, y, **options), [alpha], progress=progress)[0][0]
