"""What each option means: the grid, the early stop, closed forms and links between families."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import lambdapath as lp
from certify import TIGHT, as_models, certified_fit, certify_refits, problem_of
from problems import CLASSIFIERS, FAMILIES, plain, respond

every_family = pytest.mark.parametrize("family", FAMILIES)
GIVEN = {"lambdas": [0.1, 0.03, 0.003], "tol": TIGHT}


@every_family
@pytest.mark.parametrize("alpha", [1.0, 0.4])
@pytest.mark.parametrize(("shape", "ratio"), [((60, 8), 1e-4), ((30, 30), 1e-4), ((30, 31), 0.01)])
def test_grid_falls_geometrically_from_the_last_empty_model(family, alpha, shape, ratio):
    x, y = plain(family, *shape)
    options = FAMILIES[family] | {"alpha": alpha, "penalty_factor": np.linspace(0.5, 2, shape[1])}
    fit = certified_fit(x, y, n_lambda=30, **options)
    grid = np.geomspace(1, ratio, 30)[: len(fit.lambdas)]
    assert_allclose(fit.lambdas / fit.lambdas[0], grid, rtol=1e-12)
    assert fit.df[0] == 0
    assert fit.dev_ratio[0] == pytest.approx(0, abs=1e-9)
    assert problem_of(x, y, **options).kkt(as_models(fit.coef())[0], 0.999 * fit.lambdas[0]) > 9e-4


@every_family
def test_path_stops_at_the_first_point_that_gains_too_little(family):
    fit = certified_fit(*plain(family, 400, 4), tol=TIGHT, **FAMILIES[family])
    ratio = fit.dev_ratio
    gain = {
        "gaussian": np.diff(ratio)[3:] / ratio[4:],
        "poisson": (ratio[4:] - ratio[:-4]) / ratio[4:] / 10,
    }.get(family, np.diff(ratio)[3:])
    assert fit.stop_reason == "no_gain"
    assert gain[-1] < 1e-5 <= gain[:-1].min()


@every_family
def test_path_stops_at_the_first_saturated_point(family):
    fit = certified_fit(*plain(family, 20, 60), lambda_min_ratio=1e-6, **FAMILIES[family])
    assert fit.stop_reason == "saturated"
    assert fit.dev_ratio[-2] <= 0.999 < fit.dev_ratio[-1]


@every_family
def test_path_stops_at_the_first_point_over_max_df(family):
    fit = certified_fit(*plain(family, 200, 40), max_df=12, **FAMILIES[family])
    assert fit.stop_reason == "max_df"
    assert fit.df[:-1].max() <= 12 < fit.df[-1]


def test_lasso_on_orthogonal_columns_is_soft_thresholding():
    x, y = plain("gaussian", 50, 6)
    x = np.linalg.qr(x - x.mean(axis=0))[0] * np.sqrt(50)
    fit = lp.glmnet(x, y, tol=TIGHT)
    slopes = (x.T @ y / 50)[:, None]
    expected = np.sign(slopes) * np.maximum(abs(slopes) - fit.lambdas, 0)
    assert_allclose(fit.coef()[1:], expected, atol=1e-8)


@pytest.mark.parametrize("shape", [(50, 6), (20, 300)], ids=str)
def test_gaussian_ridge_is_the_closed_form_with_lambda_over_the_sd_of_y(shape):
    x, y = plain("gaussian", *shape)
    n, p = shape
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    b = np.linalg.solve(z.T @ z / n + 0.7 / y.std() * np.eye(p), z.T @ y / n)
    fit = lp.glmnet(x, y, alpha=0, lambdas=[0.7], tol=TIGHT)
    assert_allclose(fit.coef(0.7)[1:], b / x.std(axis=0), atol=1e-8)


def test_gaussian_at_lambda_zero_is_least_squares():
    x, y = plain("gaussian")
    expected = np.linalg.lstsq(np.c_[np.ones(100), x], y, rcond=None)[0]
    assert_allclose(lp.glmnet(x, y, lambdas=[0]).coef(0), expected, atol=1e-5)


@every_family
def test_null_deviance_uses_the_weights_as_given(family):
    x, y = plain(family)
    weights = np.linspace(1, 5, 100)
    mean = np.average(y, weights=weights)
    if family in CLASSIFIERS:
        unit = -2 * np.log(np.bincount(y, weights) / weights.sum())[y]
    else:
        unit = (y - mean) ** 2 if family == "gaussian" else 2 * special.kl_div(y, mean)
    fit = lp.glmnet(x, y, weights=weights, penalty_factor=[0, 1, 1, 1, 1, 1], **FAMILIES[family])
    assert fit.null_deviance == pytest.approx(weights @ unit, rel=1e-9)
    assert fit.dev_ratio[0] > 0


@every_family
@pytest.mark.parametrize("intercept", [True, False])
def test_null_deviance_includes_the_offset(family, intercept):
    x, y = plain(family)
    offset = x[:, :3] if FAMILIES[family]["family"] == "multinomial" else x[:, 0]
    options = FAMILIES[family] | {"offset": offset, "intercept": intercept}
    fit = certified_fit(x, y, n_lambda=3, tol=TIGHT, **options)
    assert fit.dev_ratio[0] == pytest.approx(0, abs=1e-9)


def test_swapping_the_classes_negates_the_coefficients():
    x, y = plain("binomial")
    fits = [lp.glmnet(x, labels, family="binomial", **GIVEN) for labels in (y, 1 - y)]
    assert_allclose(fits[0].coef(), -fits[1].coef(), atol=1e-7)


def test_two_class_multinomial_is_binomial_split_in_half():
    x, y = plain("binomial")
    half = lp.glmnet(x, y, family="binomial", **GIVEN).coef() / 2
    assert_allclose(lp.glmnet(x, y, family="multinomial", **GIVEN).coef(), [-half, half], atol=1e-7)


@pytest.mark.parametrize("n_classes", [3, 4, 5, 12])
@pytest.mark.parametrize(
    ("family", "alpha", "centre"),
    [("multinomial", 1, np.median), ("multinomial", 0, np.mean), ("grouped", 1, np.mean)],
)
def test_multinomial_picks_glmnets_representative(n_classes, family, alpha, centre):
    x, _ = plain(family, 400, 5)
    y = respond(x, family, n_classes=n_classes)
    options = FAMILIES[family] | {"alpha": alpha, "penalty_factor": [1, 1, 1, 1, 0]}
    coefficients = certified_fit(x + 2, y, **options, **GIVEN).coef()
    assert_allclose(coefficients[:, [0, 5]].mean(axis=0), 0, atol=1e-9)
    assert_allclose(centre(coefficients[:, 1:5], axis=0), 0, atol=1e-7)


def test_grouped_columns_enter_for_all_classes_at_once():
    selected = certified_fit(*plain("grouped", 100, 20), **FAMILIES["grouped"]).coef()[:, 1:] != 0
    assert selected.any()
    assert_array_equal(selected.any(axis=0), selected.all(axis=0))


@pytest.mark.parametrize("family", CLASSIFIERS)
def test_count_columns_equal_one_row_for_each_count(family):
    x, y = plain(family, 40, 5)
    counts = np.random.default_rng(0).poisson(1, (40, y.max() + 1))
    counts[3] = 0
    rows, labels = (index.repeat(counts[counts > 0]) for index in np.nonzero(counts))
    options = FAMILIES[family] | GIVEN
    fit, expected = certified_fit(x, counts, **options), lp.glmnet(x[rows], labels, **options)
    assert_allclose(fit.coef(), expected.coef(), atol=1e-7)


def test_poisson_exposure_as_an_offset_equals_rates_with_weights():
    x, y = plain("poisson")
    exposure = np.resize([0.5, 1.5], 100)
    options = {"family": "poisson", "standardize": False} | GIVEN
    counts = certified_fit(x, y, offset=np.log(exposure), **options)
    rates = certified_fit(x, y / exposure, weights=exposure, **options)
    assert_allclose(counts.coef(), rates.coef(), atol=1e-7)


@every_family
@pytest.mark.parametrize("limited", [False, True])
def test_relaxed_refits_are_unpenalised_fits_on_the_selected_columns(family, limited):
    x, y = plain(family, 200, 10)
    options = FAMILIES[family] | {"alpha": 0.8}
    if limited:
        options |= {"lower_limits": -0.2, "weights": np.linspace(0.5, 2, 200)}
    fit = certified_fit(x, y, relax=True, n_lambda=15, tol=1e-7, **options)
    assert fit.has_refit.all()
    certify_refits(fit, problem_of(x, y, **options), 1e-7)
    assert_allclose(fit.coef(gamma=0.25), 0.25 * fit.coef() + 0.75 * fit.coef(gamma=0), atol=1e-12)
