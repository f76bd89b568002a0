"""Paths on all rows against R's glmnet at tight tolerance."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lambdapath as lp
from certify import TIGHT, as_models, certified_fit, certify_refits, problem_of
from r_reference import case_names

# R's answers are themselves off by up to 2e-9 in the gradient, which the flat end of a nearly
# separable path magnifies. There the objective is the sharper test.
CLOSE = {"rtol": 1e-4, "atol": 1e-5}


@pytest.fixture(scope="module", params=case_names())
def solved(request, load_case):
    case = load_case(request.param)
    return case, certified_fit(case.x, case.y, tol=TIGHT, **case.options)


def test_path(solved):
    case, fit = solved
    expected, on = case.expected, slice(case.first_solved, None)
    assert_allclose(fit.lambdas, expected["lambda"], rtol=1e-7)
    assert_allclose(fit.null_deviance, expected["nulldev"], rtol=1e-8)
    assert_allclose(fit.dev_ratio[on], expected["dev_ratio"][on], atol=1e-6)
    assert_array_equal(fit.df[on], expected["df"][on])
    assert_allclose(fit.intercepts[..., on], expected["a0"][..., on], **CLOSE)
    beta = [b.toarray() for b in fit.beta] if isinstance(fit.beta, list) else fit.beta.toarray()
    assert_allclose(np.array(beta)[..., on], expected["beta"][..., on], **CLOSE)


def test_objective_is_no_higher_than_rs(solved):
    case, fit = solved
    problem = problem_of(case.x, case.y, **case.options)
    ours, theirs = as_models(fit.coef()), as_models(case.coefficients())
    for k in range(len(fit.lambdas) - 1, -1, -7):
        lam = fit.lambdas[k]
        assert problem.objective(ours[k], lam) <= problem.objective(theirs[k], lam) * (1 + 1e-11)


def test_coef_and_predict_between_path_points(solved):
    case, fit = solved
    expected, first = case.expected, case.first_solved
    s = expected["s"]
    null_first = expected["df"][0] == 0 if "lambdas" in case.options else first == 0
    on = (s >= fit.lambdas[-1]) & ((s <= fit.lambdas[first]) | null_first)
    assert on.any()
    assert_allclose(fit.coef(s[on]), expected["coef_s"][..., on], **CLOSE)
    offset = case.options["offset"][:10] if "offset" in case.options else None
    for kind in ("link", "response"):
        predicted = fit.predict(case.x[:10], s[on], type=kind, offset=offset)
        assert_allclose(predicted, expected[f"{kind}_s"][..., on], **CLOSE)
    if "class_s" in expected:
        # R gives a link of 0 to the first class. Here it goes to the second.
        clear = abs(expected["link_s"][..., on]).reshape(10, -1, on.sum()).max(axis=1) > 1e-9
        predicted = fit.predict(case.x[:10], s[on], type="class", offset=offset)
        assert_array_equal(predicted[clear], expected["class_s"][:, on][clear])
    for below in s[s < fit.lambdas[-1]]:
        with pytest.raises(ValueError, match="lambdas"):
            fit.coef(below)


@pytest.mark.parametrize("name", case_names())
def test_default_tolerance_is_certified_and_near_r(name, load_case):
    case = load_case(name)
    fit = certified_fit(case.x, case.y, **case.options)
    common = slice(case.first_solved, min(len(fit.lambdas), len(case.expected["lambda"])))
    assert_allclose(fit.lambdas[common], case.expected["lambda"][common], rtol=1e-3)
    assert_allclose(fit.dev_ratio[common], case.expected["dev_ratio"][common], atol=2e-3)
    assert fit.dev_ratio[-1] == pytest.approx(case.expected["dev_ratio"][-1], abs=2e-3)


@pytest.mark.parametrize("name", ["seed_binomial", "binomial_user_lambdas"])
def test_lambdas_give_rs_exact_coefficients(name, load_case):
    case = load_case(name)
    for s, expected in zip(case.expected["s"], case.expected["coef_s_exact"].T, strict=True):
        fit = certified_fit(case.x, case.y, tol=TIGHT, **(case.options | {"lambdas": [s]}))
        if s > 1e-4:
            assert_allclose(fit.coef(s), expected, **CLOSE)
        else:  # The data separate, and R's answer at so small a lambda is loose.
            problem = problem_of(case.x, case.y, **case.options)
            ours, theirs = (problem.objective(c[:, None], s) for c in (fit.coef(s), expected))
            assert ours <= theirs * (1 + 1e-9)


@pytest.mark.parametrize("name", case_names("*relax*"))
def test_relaxed_refits(name, load_case):
    case = load_case(name)
    expected = case.expected
    fit = lp.glmnet(case.x, case.y, tol=TIGHT, **case.options)
    assert fit.has_refit.all()
    certify_refits(fit, problem_of(case.x, case.y, **case.options), TIGHT)
    assert_allclose(fit.coef(gamma=0), case.coefficients("relaxed_"), **CLOSE)
    on = expected["s"] >= fit.lambdas[-1]
    blend = fit.coef(expected["s"][on], gamma=0.5)
    assert_allclose(blend, expected["coef_s_gamma_half"][:, on], **CLOSE)


def test_classes_of_the_binomial_example_under_default_settings(load_case):
    case = load_case("seed_binomial")
    fit = lp.glmnet(case.x, case.y, family="binomial")
    assert_array_equal(fit.predict(case.x[:5], 0.01, type="class"), [0, 1, 1, 0, 1])
