"""From glmnet's arguments to a prepared problem, and from a problem to fitted paths."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from . import _engine
from ._extras import require
from ._families import check_family
from ._inputs import (
    Floats,
    as_choice,
    as_flag,
    as_integer,
    as_matrix,
    as_number,
    as_offset,
    as_vector,
    has_names,
    is_dask,
    total_offset,
)
from ._models import Models
from ._path import GlmnetPath
from ._problem import LocalProblem, Problem
from ._response import encode_response
lazy from ._dask import read_chunks
lazy from ._design import from_formula, from_frame


def prepare(
    x: Any,
    y: Any,
    *,
    family: str,
    weights: Any,
    offset: Any,
    lambdas: Any,
    n_lambda: int,
    lambda_min_ratio: float | None,
    standardize: bool,
    intercept: bool,
    penalty_factor: Any,
    lower_limits: Any,
    upper_limits: Any,
    exclude: Any,
    max_df: int | None,
    relax: bool,
    type_multinomial: str,
    tol: float,
    n_threads: int | None,
) -> Problem:
    """Convert the arguments of glmnet, all but alpha and progress."""
    read = _read_formula if isinstance(x, str) else _read_columns
    problem = read(x, y, check_family(family), weights, offset)
    columns, design = problem.columns, problem.design
    options: dict[str, Any] = {
        "family": family,
        "n_lambda": as_integer(n_lambda, "n_lambda"),
        "standardize": as_flag(standardize, "standardize"),
        "intercept": as_flag(intercept, "intercept") and (design is None or design.intercept),
        "relax": as_flag(relax, "relax"),
        "type_multinomial": as_choice(
            type_multinomial, "type_multinomial", ("ungrouped", "grouped")
        ),
        "tol": as_number(tol, "tol"),
        "exclude": None if exclude is None else columns.selection(exclude, "exclude"),
    }
    for name, value, convert in (
        ("lambdas", lambdas, as_vector),
        ("lambda_min_ratio", lambda_min_ratio, as_number),
        ("max_df", max_df, as_integer),
        ("n_threads", n_threads, as_integer),
    ):
        options[name] = None if value is None else convert(value, name)
    for name, value, default in (
        ("penalty_factor", penalty_factor, 1.0),
        ("lower_limits", lower_limits, -np.inf),
        ("upper_limits", upper_limits, np.inf),
    ):
        options[name] = None if value is None else columns.values(value, name, default)
    return replace(problem, options=options)


def _read_columns(x: Any, y: Any, family: str, weights: Any, offset: Any) -> Problem:
    if is_dask(x):
        return read_chunks(x, y, family, weights, offset)
    design = None
    if has_names(x):
        x, design = from_frame(x)
    matrix = as_matrix(x)
    response = encode_response(y, family, weights)
    if offset is not None:
        offset = as_offset(offset, matrix.shape[0], response.y.shape[1])
    return LocalProblem.of(matrix, response, offset, family=family, design=design)


def _read_formula(formula: str, data: Any, family: str, weights: Any, offset: Any) -> Problem:
    if is_dask(data):
        raise TypeError("a formula cannot take a Dask data frame: give its columns as x and y")
    rows = from_formula(formula, data, family=family, weights=weights)
    response = encode_response(rows.y, family, rows.weights)
    n_predictors = response.y.shape[1]
    given = None if offset is None else as_offset(offset, rows.n_rows, n_predictors)
    return LocalProblem.of(
        as_matrix(rows.x),
        response,
        total_offset(given, rows.offset, rows.kept, n_predictors),
        family=family,
        needs_offset=offset is not None,
        design=rows.design,
        kept=rows.kept,
        n_dropped=rows.n_dropped,
    )


def fit_paths(
    problem: Problem,
    alphas: Sequence[float],
    left_out: Sequence[Any] = (),
    *,
    progress: bool = False,
) -> list[list[GlmnetPath]]:
    """Fit all rows, then each fold at the same lambdas, in one engine call: [alpha][1 + fold]."""
    options = [_engine_options(problem, alpha) for alpha in alphas]
    with _progress_bar(as_flag(progress, "progress")) as report:
        try:
            fitted = problem.solve(options, left_out, report)
        except _engine.InputError as error:
            problem.columns.name_in(error)
            raise
    shares = problem.class_shares()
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
    n_rows, n_predictors = problem.shape[0], problem.n_predictors
    relaxed = path.relaxed
    return GlmnetPath(
        family=problem.family,
        alpha=alpha,
        lambdas=path.lambdas,
        df=path.df,
        null_deviance=path.null_deviance,
        stop_reason=path.stop_reason,
        classes=problem.classes,
        n_obs=n_rows,
        n_dropped=problem.n_dropped,
        n_features=problem.shape[1],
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
    x: Any,
    y: Any,
    *,
    family: str = "gaussian",
    alpha: float = 1.0,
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
    progress: bool = False,
) -> GlmnetPath:
    """Fit a lasso, ridge or elastic-net model at each of a falling sequence of lambdas.

    x: a dense, sparse or Dask matrix, or a data frame; or an R formula, with its frame as `y`.
    y: numbers; for binomial and multinomial, labels or a column of counts for each class.
    family: "gaussian", "binomial", "poisson" or "multinomial".
    alpha: the share of the penalty that is L1, from 0 (ridge) to 1 (lasso).
    weights, offset: a value for each row. A multinomial offset has a column for each class.
    lambdas: the values to solve at, in place of the generated grid. They are sorted downwards.
    n_lambda, lambda_min_ratio: the length of the grid, and its last value over its first
        (by default 0.01 if x has more columns than rows, else 1e-4). It may stop early.
    standardize: penalise each coefficient per standard deviation of its column.
    penalty_factor, lower_limits, upper_limits: a value for each column, or a dict from some
        columns' names or positions to values. One number serves as the limit of all columns.
    exclude: the positions, the names or a mask of the columns to leave out.
    max_df: end the path at the first model with more columns than this.
    relax: also refit each model's columns with no penalty, for `gamma` in coef and predict.
    type_multinomial: "grouped" lets a column enter for all classes at once.
    tol: the largest violation of the optimality conditions, relative to the penalty's slope.
    n_threads: the most threads to use. The result does not depend on it.
    progress: show a progress bar.
    """
    problem = prepare(
        x,
        y,
        family=family,
        weights=weights,
        offset=offset,
        lambdas=lambdas,
        n_lambda=n_lambda,
        lambda_min_ratio=lambda_min_ratio,
        standardize=standardize,
        intercept=intercept,
        penalty_factor=penalty_factor,
        lower_limits=lower_limits,
        upper_limits=upper_limits,
        exclude=exclude,
        max_df=max_df,
        relax=relax,
        type_multinomial=type_multinomial,
        tol=tol,
        n_threads=n_threads,
    )
    return fit_paths(problem, [alpha], progress=progress)[0][0]
