"""Problems that have an answer, though their y, weights, offsets or options break other solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lambdapath as lp
from certify import TIGHT, as_models, certified_fit, problem_of
from problems import CLASSIFIERS, FAMILIES, STORAGES, n_links, per_link, plain, respond

every_family = pytest.mark.parametrize("family", FAMILIES)
every_classifier = pytest.mark.parametrize("family", CLASSIFIERS)
SHORT = {"n_lambda": 5, "lambda_min_ratio": 1e-3, "tol": TIGHT}


def rare_last_class(family, n):
    """Labels in which the last class is left for the caller to place, and that class."""
    common = 1 if family == "binomial" else 2
    return np.arange(n) % common, common


@every_classifier
@pytest.mark.parametrize("count", [1, 5])
def test_a_few_cases_in_ten_thousand(family, count):
    x, _ = plain(family, 10_000, 6)
    y, rare = rare_last_class(family, 10_000)
    y[:count] = rare
    assert certified_fit(x, y, n_lambda=20, **FAMILIES[family]).df[-1] > 0


@every_classifier
@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize("weight", [1e-12, 1e-30])
def test_one_class_of_tiny_weight(family, label, weight):
    x, y = plain(family)
    weights = np.where(y == label, weight, 1)
    fit = certified_fit(x, y, weights=weights, n_lambda=20, **FAMILIES[family])
    assert fit.df[-1] > 0
    if family == "binomial":
        odds = weights[y == 1].sum() / weights[y == 0].sum()
        assert fit.intercepts[0] == pytest.approx(np.log(odds), abs=1e-3)


@pytest.mark.parametrize("family", [*CLASSIFIERS, "poisson"])
@pytest.mark.parametrize("storage", ["c", "csc"])
def test_rare_dummy_that_marks_most_of_a_rare_class(family, storage):
    x, _ = plain(family, 5000, 4)
    y, rare = rare_last_class("binomial" if family == "poisson" else family, 5000)
    y[:10] = rare
    x[:, 0] = 0
    x[2:11, 0] = 1
    fit = certified_fit(STORAGES[storage](x), y, lambdas=[1e-4], **FAMILIES[family])
    assert as_models(fit.coef())[0, 1, -1] > 3


@pytest.mark.parametrize("storage", ["c", "csc"])
@pytest.mark.parametrize("lambdas", [np.geomspace(0.1, 1e-8, 15), [1e-8]], ids=["path", "cold"])
def test_a_well_classified_outlier_does_not_hide_its_column(storage, lambdas):
    """The outlier adds nothing to the loss. It acts only through the sd in the penalty."""
    x, _ = plain("binomial")
    y = 1 * (2 * x[:, 0] > np.random.default_rng(0).logistic(size=100))
    x[-1, 0], y[-1] = 1e6, 1
    fit = certified_fit(STORAGES[storage](x), y, family="binomial", lambdas=lambdas)
    sd, options = x.std(axis=0), {"family": "binomial", "standardize": False, "tol": 1e-6}
    lam = 1e-8 * sd.mean() * 100 / 99
    expected = lp.glmnet(x[:-1], y[:-1], lambdas=[lam], penalty_factor=sd, **options)
    assert expected.coef(lam)[1] > 1
    assert_allclose(fit.coef(1e-8), expected.coef(lam), atol=1e-3)


@every_family
@pytest.mark.parametrize(("alpha", "lam"), [(1.0, 1e-6), (0.5, 1e-6), (0.0, 1e-4)])
def test_one_tiny_lambda_from_a_cold_start_is_as_good_as_on_a_path(family, alpha, lam):
    x, y = plain(family, 40, 120)
    options = FAMILIES[family] | {"alpha": alpha}
    cold = certified_fit(x, y, lambdas=[lam], **options)
    warm = certified_fit(x, y, lambdas=np.geomspace(1, lam, 30), tol=1e-6, **options)
    problem = problem_of(x, y, **options)
    reached, best = (problem.objective(as_models(f.coef())[-1], lam) for f in (cold, warm))
    assert reached == pytest.approx(best, rel=2e-3)


@every_family
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("storage", ["c", "csc"])
def test_weights_over_24_orders_of_magnitude(family, seed, storage):
    x, y = plain(family, density=0.7)
    weights = 10 ** np.random.default_rng(seed).uniform(-12, 12, 100)
    weights[50:60] = 0
    certified_fit(STORAGES[storage](x), y, weights=weights, n_lambda=30, **FAMILIES[family])


@every_family
@pytest.mark.parametrize("weight", [1e307, 1e-307, 5e-324])
def test_equal_weights_of_any_size_change_nothing(family, weight):
    x, y = plain(family)
    fit = lp.glmnet(x, y, weights=np.full(100, weight), **FAMILIES[family], **SHORT)
    expected = certified_fit(x, y, **FAMILIES[family], **SHORT)
    assert_allclose(fit.coef(), expected.coef(), atol=1e-6)
    assert_allclose(fit.dev_ratio, expected.dev_ratio, atol=1e-8)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_huge_responses_and_offsets_in_rows_of_weight_zero(family):
    x, y = plain(family)
    expected = certified_fit(x[:90], y[:90], family=family, **SHORT)
    dropped = np.arange(100) >= 90
    options = {"weights": 1.0 * ~dropped, "offset": 1e300 * dropped, "family": family}
    fit = certified_fit(x, np.where(dropped, 1e90, y), **options, **SHORT)
    assert_allclose(fit.coef(), expected.coef(), atol=1e-6)


@every_family
@pytest.mark.parametrize("constant", [3, 5, -5, 10, 1000, -1000])
def test_constant_offset_moves_only_the_intercept(family, constant):
    x, y = plain(family)
    offset = per_link(np.full(100, float(constant)), family)
    fit = certified_fit(x, y, offset=offset, **FAMILIES[family], **SHORT)
    expected = as_models(lp.glmnet(x, y, **FAMILIES[family], **SHORT).coef()).copy()
    expected[:, 0] -= offset[0] - (offset[0].mean() if n_links(family) > 1 else 0)
    assert_allclose(as_models(fit.coef()), expected, atol=1e-6)


@every_family
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("intercept", [True, False])
def test_offsets_with_sd_30(family, seed, intercept):
    x, y = plain(family)
    offset = per_link(np.random.default_rng(seed).normal(0, 30, 100), family)
    certified_fit(x, y, offset=offset, intercept=intercept, n_lambda=30, **FAMILIES[family])


@every_family
@pytest.mark.parametrize("size", [800, 1e5])
def test_a_few_offsets_beyond_the_range_of_exp(family, size):
    x, y = plain(family)
    offset = np.zeros(100)
    offset[:8] = size * np.resize([1, 1, -1, -1], 8)
    fit = certified_fit(x, y, offset=per_link(offset, family), n_lambda=30, **FAMILIES[family])
    assert fit.df[-1] > 0


@every_family
@pytest.mark.parametrize(
    "lambdas",
    [[0], [0.01, 0.2, 0, 0.05], [0.05, 0.05, 0.01, 0.05, 0, 0], [1e300, 1e-300], [0.03] * 40],
    ids=["zero", "unsorted", "repeated", "extreme", "equal"],
)
def test_one_fit_for_each_given_lambda_in_descending_order(family, lambdas):
    certified_fit(*plain(family), lambdas=lambdas, **FAMILIES[family])


@every_family
@pytest.mark.parametrize("n_lambda", [1, 2])
def test_shortest_grids_start_at_the_true_lambda_max(family, n_lambda):
    x, y = plain(family)
    top = lp.glmnet(x, y, **FAMILIES[family]).lambdas[0]
    fit = certified_fit(x, y, n_lambda=n_lambda, **FAMILIES[family])
    assert_allclose(fit.lambdas, [top, 1e-4 * top][:n_lambda], rtol=1e-10)


@every_family
@pytest.mark.parametrize("n", [2, 3, 4, 5, 50])
@pytest.mark.parametrize("p", [1, 6])
@pytest.mark.parametrize("alpha", [1.0, 0.0])
def test_tiny_problems(family, n, p, alpha):
    x = np.random.default_rng(n).normal(size=(n, p))
    y = respond(x, family, n_classes=min(n, 3))
    assert certified_fit(x, y, alpha=alpha, **FAMILIES[family]).df[-1] > 0


@every_family
@pytest.mark.parametrize("alpha", [0.0, 1e-6])
def test_wide_ridge_uses_glmnets_grid_and_solves_its_first_point(family, alpha):
    x, y = plain(family, 20, 1000)
    fit = certified_fit(x, y, alpha=alpha, n_lambda=20, **FAMILIES[family])
    lasso = lp.glmnet(x, y, n_lambda=1, **FAMILIES[family])
    assert fit.lambdas[0] == pytest.approx(1000 * lasso.lambdas[0], rel=1e-10)
    assert fit.df[0] > 900


@every_family
@pytest.mark.parametrize("limit", [0.1 / 3, 1e-12])
def test_tight_limits_are_kept_exactly(family, limit):
    x, y = plain(family)
    limits = {"lower_limits": -limit, "upper_limits": limit}
    x *= np.geomspace(0.3, 7, 6)
    fit = certified_fit(x, y, lambdas=[0.1, 0.01, 1e-4, 0], **limits, **FAMILIES[family])
    assert abs(as_models(fit.coef())[:, 1:]).max() == limit


@every_family
def test_path_goes_on_when_a_zero_limit_blocks_the_strongest_column(family):
    x, y = plain(family, 400)
    x[:, 5] = y + 0.1 * x[:, 5]
    blocked = np.array([np.inf] * 5 + [0])
    # Multinomial could get round a limit on one side, through the other classes.
    limits = {"upper_limits": blocked, "lower_limits": -blocked if n_links(family) > 1 else -np.inf}
    fit = certified_fit(x, y, **limits, **FAMILIES[family])
    assert fit.df[0] == 0
    assert fit.df[-1] >= 4


def test_non_negative_fit_of_the_binomial_example_is_not_empty(load_case):
    case = load_case("seed_binomial")
    assert certified_fit(case.x, case.y, family="binomial", lower_limits=0).df[-1] >= 10


@every_family
def test_limit_that_binds_on_an_unpenalised_column(family):
    x, y = plain(family)
    x[:, 0] += y
    options = {"penalty_factor": [0, 1, 1, 1, 1, 1], "lower_limits": -0.05, "upper_limits": 0.05}
    fit = certified_fit(x, y, **options, **FAMILIES[family])
    assert abs(as_models(fit.coef())[0, 1]).max() == 0.05


@every_family
@pytest.mark.parametrize("alpha", [1.0, 0.5, 0.0])
@pytest.mark.parametrize("last", [1e8, np.inf])
def test_penalty_factors_over_16_orders_of_magnitude(family, alpha, last):
    x, y = plain(family)
    options = FAMILIES[family] | {"alpha": alpha, "penalty_factor": [1e-8, 1e-4, 1, 1e4, 1e8, last]}
    certified_fit(x, y, **options)
    certified_fit(x, y, lambdas=np.geomspace(1e14, 1e-4, 19), **options)


@every_family
@pytest.mark.parametrize("alpha", [1.0, 0.0])
@pytest.mark.parametrize("storage", ["c", "csc"])
def test_y_unrelated_to_every_column_gives_the_null_model(family, alpha, storage):
    """Every row of x comes once with each value of y, so that all gradients are rounding noise."""
    values = 2 if family == "binomial" else 3
    x = np.tile(plain(family, 30)[0] + 0.3, (values, 1))
    y = np.arange(values).repeat(30)
    fit = certified_fit(STORAGES[storage](x), y, alpha=alpha, **FAMILIES[family])
    assert (fit.lambdas > 1e-12).all()
    assert abs(as_models(fit.coef())[:, 1:]).max() <= (0 if alpha else 1e-12)


@pytest.mark.parametrize("scale", [1e-140, 1e-9, 1e9, 1e140])
@pytest.mark.parametrize("alpha", [1.0, 0.5])
def test_gaussian_fit_scales_with_y(scale, alpha):
    x, y = plain("gaussian")
    fit, expected = (certified_fit(x, y * s, alpha=alpha, **SHORT) for s in (scale, 1))
    assert_allclose(fit.lambdas / scale, expected.lambdas, rtol=1e-10)
    assert_allclose(fit.coef() / scale, expected.coef(), atol=1e-6)


def test_gaussian_y_with_a_huge_mean():
    x, y = plain("gaussian")
    fit, expected = certified_fit(x, y + 1e9, **SHORT), certified_fit(x, (y + 1e9) - 1e9, **SHORT)
    assert_allclose(fit.coef()[1:], expected.coef()[1:], atol=1e-5)


@pytest.mark.parametrize("shape", [(50, 6), (7, 6), (6, 20)], ids=str)
def test_gaussian_y_that_the_columns_fit_exactly(shape):
    x, _ = plain("gaussian", *shape)
    fit = certified_fit(x, 1 + x[:, 0] - 2 * x[:, 1], lambdas=[0.1, 1e-8, 0])
    assert fit.dev_ratio[-1] == pytest.approx(1, abs=1e-12)


def test_gaussian_y_that_an_unpenalised_column_fits_exactly():
    x, _ = plain("gaussian")
    fit = certified_fit(x, 3 * x[:, 0], penalty_factor=[0, 1, 1, 1, 1, 1])
    assert_array_equal(fit.df, 1)


@pytest.mark.parametrize("scale", [1e-190, 1e-100, 1e-90, 1e-9, 1e9, 1e15, 1e90])
def test_poisson_counts_of_any_size_move_only_the_intercept(scale):
    x, y = plain("poisson")
    fit, expected = (certified_fit(x, y * s, family="poisson", **SHORT) for s in (scale, 1))
    assert_allclose(fit.lambdas / scale, expected.lambdas, rtol=1e-10)
    assert_allclose(fit.coef()[1:], expected.coef()[1:], atol=1e-6)
    assert_allclose(fit.intercepts - np.log(scale), expected.intercepts, atol=1e-6)


@pytest.mark.parametrize("grid", [{}, {"lambdas": [1e-3]}], ids=["path", "cold"])
@pytest.mark.parametrize("kind", ["one huge", "one non-zero", "wide range", "no intercept"])
def test_poisson_with_very_unequal_counts(kind, grid):
    x, y = plain("poisson")
    y = {
        "one huge": np.r_[1e12, y[1:]],
        "one non-zero": 1.0 * (np.arange(100) == 3),
        "wide range": np.rint(np.exp(8 + 6 * x[:, 0])),
        "no intercept": 1e9 * y,
    }[kind]
    certified_fit(x, y, family="poisson", intercept=kind != "no intercept", **grid)


@pytest.mark.parametrize("tiny", [1e-50, 1e-120, 1e-280, 1e-320])
def test_poisson_counts_near_zero_fit_as_zeros_do(tiny):
    x, y = plain("poisson")
    assert (y == 0).any()
    fit, expected = (certified_fit(x, c, family="poisson", **SHORT) for c in (y + tiny, y))
    assert_allclose(fit.coef(), expected.coef(), atol=1e-6)
    assert_allclose(fit.dev_ratio, expected.dev_ratio, atol=1e-6)


def test_poisson_with_all_counts_zero_has_an_answer_without_an_intercept():
    x, _ = plain("poisson")
    certified_fit(x + 1, np.zeros(100), family="poisson", intercept=False, lambdas=[0.1, 1e-4])


@every_classifier
def test_huge_counts_of_each_class(family):
    x, y = plain(family)
    counts = 1e15 * np.eye(y.max() + 1)[y] + 1e14
    certified_fit(x, counts, **FAMILIES[family], **SHORT)


@pytest.mark.parametrize("family", ["multinomial", "grouped"])
def test_many_classes_of_one_or_two_rows(family):
    x, _ = plain(family, 45, 5)
    certified_fit(x, np.arange(45) % 30, n_lambda=10, **FAMILIES[family])


def test_multinomial_offsets_common_to_all_classes_change_nothing():
    x, y = plain("multinomial")
    offset = np.random.default_rng(0).normal(0, 1000, (100, 1)).repeat(3, axis=1)
    fit = certified_fit(x, y, family="multinomial", offset=offset, **SHORT)
    assert_allclose(fit.coef(), lp.glmnet(x, y, family="multinomial", **SHORT).coef(), atol=1e-6)
