"""The oracle accepts known answers and rejects wrong ones. No test here calls the engine."""

import numpy as np
import pytest
from scipy import optimize

from certify import as_models, problem_of
from oracle import Problem
from problems import FAMILIES, plain
from r_reference import case_names


def r_path(case):
    """The problem, R's models and their lambdas, without ridge's unsolved first point."""
    expected = case.expected
    models = as_models(case.coefficients())
    # R reaches a limit only to within rounding.
    problem = problem_of(case.x, case.y, **case.options)
    for limit in (problem.lower, problem.upper):
        models[:, 1:] = np.where(np.isclose(models[:, 1:], limit, 1e-12, 0), limit, models[:, 1:])
    return problem, models[case.first_solved :], expected["lambda"][case.first_solved :]


@pytest.mark.parametrize("name", case_names())
def test_accepts_r_and_rejects_it_slightly_changed(name, load_case):
    case = load_case(name)
    problem, models, lambdas = r_path(case)
    for k in (0, len(lambdas) // 2, -1):
        assert problem.kkt(models[k], lambdas[k]) < 2e-6
    null = case.expected["nulldev"] / problem.total_weight
    ratio = 1 - problem.deviance(models[-1])[0] / null
    assert ratio == pytest.approx(case.expected["dev_ratio"][-1], abs=1e-8)

    model, lam = models[len(lambdas) // 2], lambdas[len(lambdas) // 2]
    assert problem.kkt(model, 1.01 * lam) > 1e-3
    assert problem.kkt(0.99 * model, lam) > 1e-3
    assert problem.objective(0.99 * model, lam) > problem.objective(model, lam)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("intercept", [True, False])
def test_minimum_of_the_objective_meets_the_conditions(family, intercept):
    x, y = plain(family, 60, 2)
    problem = Problem(3 * x + 1, y, alpha=0.3, intercept=intercept, **FAMILIES[family])

    def objective(values, free):
        return problem.objective(free * values.reshape(free.shape), 0.01)

    model = np.full((3, problem.n_links), 0.01) * [[intercept], [1], [1]]
    for _ in range(3):  # A smooth search stops short of a kink, so pin it to 0 and search again.
        free = abs(model) > 1e-3
        best = optimize.minimize(objective, model.ravel(), (free,), jac="3-point", tol=1e-9)
        model = free * best.x.reshape(free.shape)
    assert problem.kkt(model, 0.01) < 1e-4
    assert problem.kkt(1.01 * model, 0.01) > 1e-2


@pytest.mark.parametrize(("mean", "scale"), [(0, 1), (1e9, 1), (0, 1e200), (0, 1e-200)])
def test_one_column_lasso_has_its_closed_form_at_any_mean_and_scale(mean, scale):
    x, y = np.array([[-1.0], [1.0], [-1.0], [1.0]]), np.array([0.0, 3.0, 1.0, 4.0])
    problem = Problem(scale * x + mean, y)

    def kkt(slope, level=2.0):
        return problem.kkt(np.array([[level - mean * slope / scale], [slope / scale]]), 0.4)

    assert kkt(1.5 - 0.4) < 1e-12
    assert kkt(1.5 - 0.4 * (1 + 1e-8)) == pytest.approx(1e-8, rel=1e-3)
    assert kkt(1.5 - 0.4, level=2.004) == pytest.approx(0.01, rel=1e-2)
    assert kkt(0.0) == pytest.approx((1.5 - 0.4) / 0.4)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("size", [1e3, 1e17, 1e280])
def test_a_model_that_has_diverged_is_rejected(family, size):
    problem = Problem(*plain(family), **FAMILIES[family])
    model = np.zeros((7, problem.n_links))
    model[0, -1] = -size
    assert problem.kkt(model, 0.1) > 1


def test_a_tiny_class_is_judged_on_its_own_scale():
    x, y = np.array([[0.0], [1.0], [0.0], [1.0]]), np.array([0, 0, 1, 1])
    for sign, weights in [(-1, [1, 1, 1e-12, 1e-12]), (1, [1e-12, 1e-12, 1, 1])]:
        problem = Problem(x, y, family="binomial", weights=weights)
        exact = np.array([[sign * np.log(1e12)], [0.0]])
        assert problem.kkt(exact, 1e-13) < 1e-9
        assert problem.kkt(exact * (1 + 1e-9), 1e-13) > 1e-7


@pytest.mark.parametrize(
    "options", [{"upper_limits": 0.1}, {"exclude": [0]}, {"intercept": False}], ids=str
)
def test_infeasible_models_are_rejected(options):
    x, y = plain("gaussian", 20, 2)
    assert Problem(x, y, **options).kkt(np.full((3, 1), 0.2), 0.1) == np.inf


@pytest.mark.parametrize(
    ("x", "y", "options", "expected"),
    [
        ([1, 2, 3, 4], [0, 0, 1, 1], {}, True),
        ([1, 2, 3, 4], [0, 1, 0, 1], {}, False),
        ([1, 2, 2, 4], [0, 1, 0, 1], {}, True),
        ([1, 2, 2.001, 4], [0, 1, 0, 1], {}, False),
        ([1, 2, 3, 1e9], [0, 1, 0, 1], {}, False),
        ([1, 2, 3, 4], [0, 1, 0, 1], {"weights": [1, 0, 1, 1]}, True),
        ([1, 2, 3, 4], [0, 1, 0, 1], {"weights": [1, 1e-20, 1, 1]}, False),
        ([1, 2, 3, 4], [0, 0, 1, 1], {"upper_limits": 5}, False),
        ([1, 2, 3, 4], [0, 0, 1, 1], {"lower_limits": -5}, True),
        ([1, 2, 3, 4], [0, 0, 1, 1], {"intercept": False}, False),
        ([0, 1], [[2, 1], [1, 2]], {}, False),
        ([0, 1], [[2, 1], [0, 2]], {}, True),
        ([0, 0, 1, 1], [1, 2, 0, 0], {"family": "poisson"}, True),
        ([0, 0, 1, -1], [1, 2, 0, 0], {"family": "poisson"}, False),
        ([0, 0, 0, 1, 1], [0, 1, 2, 0, 1], {"family": "multinomial"}, True),
        ([0, 0, 0, 1, 1, 1], [0, 1, 2, 0, 1, 2], {"family": "multinomial"}, False),
    ],
)
def test_separation_on_cases_that_can_be_seen_by_eye(x, y, options, expected):
    problem = Problem(np.array(x, float)[:, None], y, **({"family": "binomial"} | options))
    assert problem.separates(np.array([True])) == expected
