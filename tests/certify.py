"""Holds a fitted path to the promises of glmnet(), with the oracle as the judge."""

import numpy as np

import lambdapath as lp
from oracle import Problem

DEFAULT_TOL = 1e-3
TIGHT = 1e-9
SEARCH_OPTIONS = {"lambdas", "n_lambda", "lambda_min_ratio", "max_df", "relax", "tol", "n_threads"}


def problem_of(x, y, **options):
    """The oracle's view of a call to glmnet()."""
    return Problem(x, y, **{k: v for k, v in options.items() if k not in SEARCH_OPTIONS})


def as_models(coefficients):
    """Turn the layout of coef(), (1 + p, L) or (K, 1 + p, L), into (L, 1 + p, K)."""
    return coefficients.reshape(-1, *coefficients.shape[-2:]).transpose(2, 1, 0)


def certify_models(problem, models, lambdas, tol):
    """Assert that each model is feasible, and optimal at its lambda to within tol."""
    for k, (model, lam) in enumerate(zip(models, lambdas, strict=True)):
        kkt = problem.kkt(model, lam, enough=tol)
        assert kkt <= 1.001 * tol, f"kkt is {kkt:.3g} at point {k}, lambda {lam:.3g}; tol {tol:g}"


def certify(fit, problem, tol=DEFAULT_TOL):
    """Assert that every point is optimal, and that the fit's figures describe its coefficients."""
    models = as_models(fit.coef())
    assert np.isfinite(fit.lambdas).all(), "lambdas are not finite"
    assert (np.diff(fit.lambdas) <= 0).all(), "lambdas do not descend"
    assert ((fit.kkt >= 0) & (fit.kkt <= tol)).all(), f"reported kkt {fit.kkt.max():.3g} > {tol:g}"
    certify_models(problem, models, fit.lambdas, tol)
    assert (fit.df == models[:, 1:].any(axis=2).sum(axis=1)).all(), "df miscounts"
    assert ((fit.dev_ratio >= -1e-3) & (fit.dev_ratio <= 1 + 1e-6)).all(), "dev_ratio is off [0, 1]"
    if np.isfinite(fit.null_deviance):  # It overflows under weights near the largest double.
        null = fit.null_deviance / problem.total_weight
        for k in {0, len(models) - 1}:
            deviance, rounding = problem.deviance(models[k])
            error = abs((1 - fit.dev_ratio[k]) * null - deviance)
            assert error <= 1e-6 * null + rounding, f"dev_ratio is off by {error / null:.3g} at {k}"


def _may_stop_early(fit, options):
    ratio = fit.dev_ratio
    if len(ratio) < 5:
        return False
    gain, least = {
        "gaussian": (ratio[-1] - ratio[-2], 1e-5 * abs(ratio[-1])),
        "poisson": (ratio[-1] - ratio[-5], 1e-4 * abs(ratio[-1])),
    }.get(options.get("family", "gaussian"), (ratio[-1] - ratio[-2], 1e-5))
    return gain <= least or ratio[-1] > 0.999 or fit.df[-1] > options.get("max_df", np.inf)


def certified_fit(x, y, *, problem=None, **options):
    """Fit, certify every point, and check that the path was not cut short."""
    fit = lp.glmnet(x, y, **options)
    certify(fit, problem or problem_of(x, y, **options), options.get("tol", DEFAULT_TOL))
    if "lambdas" in options:
        asked = np.sort(options["lambdas"])[::-1]
        assert np.array_equal(fit.lambdas, asked), "the lambdas are not those asked for"
    elif len(fit.lambdas) != options.get("n_lambda", 100):
        assert _may_stop_early(fit, options), f"the path ends after {len(fit.lambdas)} points"
    return fit


def assert_identical(fit, other):
    """Assert that two paths agree in every bit."""
    for name in ("lambdas", "dev_ratio", "kkt"):
        np.testing.assert_array_equal(getattr(fit, name), getattr(other, name), err_msg=name)
    np.testing.assert_array_equal(fit.coef(), other.coef())


def certify_refits(fit, problem, tol=DEFAULT_TOL):
    """Assert that each refit is the unpenalised optimum on its point's columns, if any exists."""
    penalised, refits = as_models(fit.coef()), as_models(fit.coef(gamma=0))
    for k, (model, refit) in enumerate(zip(penalised, refits, strict=True)):
        support = model[1:].any(axis=1) | (refit[1:].any(axis=1) & (problem.v == 0))
        if fit.has_refit[k]:
            assert not problem.separates(support), f"point {k} has a refit, but separates"
            kkt = problem.kkt(refit, 0, support, enough=tol)
            assert kkt <= 1.001 * tol, f"kkt is {kkt:.3g} for the refit of point {k}; tol {tol:g}"
        else:
            crowded = support.sum() > len(problem.w) - 3  # glmnet refits no such set.
            assert crowded or problem.separates(support), f"point {k} lacks a refit that exists"
            assert np.isnan(refit[0]).all(), f"point {k} has no refit, but offers one"


def solved_or_separated(x, y, **options):
    """Demand a certified path, or else an error that the linear programme agrees with."""
    problem = problem_of(x, y, **options)
    unpenalised = (problem.v == 0) | (0 in options.get("lambdas", ()))
    try:
        fit = certified_fit(x, y, problem=problem, **options)
    except lp.SeparationError as error:
        if not problem.separates(unpenalised):
            raise AssertionError("separation was claimed, but there is none") from error
        return "separated"
    assert not problem.separates(unpenalised), "a fit came back, but the data separate"
    if options.get("relax"):
        certify_refits(fit, problem, options.get("tol", DEFAULT_TOL))
    return "solved"
