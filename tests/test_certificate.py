"""Every point is optimal, for each family, shape, storage, instruction set and thread count."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import lambdapath as lp
from certify import TIGHT, as_models, assert_identical, certified_fit, problem_of
from isolation import run_apart
from lambdapath import _engine
from problems import FAMILIES, STORAGES, per_link, plain, respond

every_family = pytest.mark.parametrize("family", FAMILIES)
SHORT = {"n_lambda": 5, "lambda_min_ratio": 0.01, "tol": TIGHT}
INSTRUCTION_SETS = ("baseline", "avx2", "avx512")


def many_options(family, n, p):
    """Weights with zeros, an offset, factors with 0 and infinity, and limits that bind."""
    rng = np.random.default_rng(5)
    return FAMILIES[family] | {
        "weights": rng.uniform(0.2, 3, n) * (np.arange(n) % 7 != 6),
        "offset": per_link(rng.normal(0, 0.3, n), family),
        "penalty_factor": np.r_[rng.uniform(0.5, 2, p - 2), np.inf, 0],
        "lower_limits": -0.3,
        "upper_limits": np.resize([np.inf, 0.2], p),
    }


@every_family
@pytest.mark.parametrize("alpha", [1.0, 0.5, 0.0])
@pytest.mark.parametrize("shape", [(100, 30), (700, 9), (40, 150)], ids=str)
@pytest.mark.parametrize("tol", [1e-3, TIGHT])
def test_whole_paths(family, alpha, shape, tol):
    certified_fit(*plain(family, *shape), alpha=alpha, tol=tol, **FAMILIES[family])


UNEVEN_GRIDS = {
    "ties": np.geomspace(1, 0.02, 8).repeat(5),
    "near ties": np.outer(np.geomspace(1, 0.02, 10), 1 - np.arange(4) * 2e-16).ravel(),
    "clusters": np.outer([1, 0.2, 0.01], np.linspace(1, 0.97, 14)).ravel(),
    "linear": np.linspace(1, 0.005, 40),
    "fine": np.geomspace(0.3, 0.2, 40),
}


@every_family
@pytest.mark.parametrize("grid", UNEVEN_GRIDS)
@pytest.mark.parametrize(("shape", "alpha"), [((60, 8), 1), ((60, 8), 0), ((25, 70), 1)], ids=str)
def test_interpolated_starts_on_uneven_grids_and_at_limits(family, grid, alpha, shape):
    x, y = plain(family, *shape)
    limits = {"lower_limits": -0.1, "upper_limits": 0.2}
    lambdas = 0.3 * UNEVEN_GRIDS[grid]
    certified_fit(x, y, alpha=alpha, lambdas=lambdas, **limits, **FAMILIES[family])


@every_family
@pytest.mark.parametrize("storage", ["c", "fortran", "csc"])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("intercept", [True, False])
def test_all_options_together(family, storage, standardize, intercept):
    x, y = plain(family, 131, 13, density=0.5)
    x = STORAGES[storage](x * np.geomspace(0.1, 10, 13))
    options = many_options(family, 131, 13) | {"standardize": standardize, "intercept": intercept}
    certified_fit(x, y, alpha=0.7, n_lambda=20, tol=1e-7, **options)


@every_family
@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("dtype", ["float64", "float32", "int8", "uint8", "int64", "bool"])
def test_storage_and_element_type_do_not_change_the_answer(family, storage, dtype):
    rng = np.random.default_rng(1)
    low, high = {"uint8": (0, 256), "bool": (0, 2)}.get(dtype, (-128, 128))
    x = (rng.integers(low, high, (203, 11)) * (rng.random((203, 11)) < 0.6)).astype(dtype)
    y = respond(x, family)
    options = FAMILIES[family] | SHORT
    fit, expected = (
        certified_fit(STORAGES[storage](x), y, **options),
        lp.glmnet(x.astype(float), y, **options),
    )
    assert_allclose(fit.lambdas, expected.lambdas, rtol=1e-12)
    assert_allclose(fit.coef(), expected.coef(), rtol=1e-6, atol=1e-8)
    coefficients = fit.coef(fit.lambdas[-1]).T
    link = coefficients[0] + x.astype(float) @ coefficients[1:]
    assert_allclose(fit.predict(STORAGES[storage](x), fit.lambdas[-1]), link, atol=1e-12)


@every_family
@pytest.mark.parametrize("storage", ["c", "fortran", "csc"])
def test_sizes_around_the_widths_of_vectors_and_blocks(family, storage):
    for n, p in [
        (7, 1),
        (8, 3),
        (9, 4),
        (15, 7),
        (33, 8),
        (63, 9),
        (257, 17),
        (1025, 33),
        (31, 65),
    ]:
        x, y = plain(family, n, p)
        certified_fit(STORAGES[storage](x), y, **FAMILIES[family], **SHORT)


# Name: (n, p, density, storage, options). Large enough for threads, and unlike enough to call on
# different strategies.
LARGE = {
    "tall": (40_003, 61, 1, "c", {"lambda_min_ratio": 1e-3}),
    "tall_fortran": (40_003, 61, 1, "fortran", {"alpha": 0.5, "tol": 1e-7}),
    "wide": (151, 16_001, 1, "c", {}),
    "wide_fortran": (151, 16_001, 1, "fortran", {"alpha": 0.2, "tol": 1e-7}),
    "wide_ridge": (151, 8_001, 1, "c", {"alpha": 0.0}),
    "square": (2_001, 901, 1, "fortran", {"lambda_min_ratio": 0.05}),
    "sparse_tall": (50_001, 81, 0.25, "csr", {"lambda_min_ratio": 1e-3}),
    "sparse_wide": (1_201, 5_001, 0.03, "csc", {"alpha": 0.05}),
}


@every_family
@pytest.mark.parametrize("name", LARGE)
def test_large_problems_are_certified_and_identical_on_any_number_of_threads(family, name):
    n, p, density, storage, options = LARGE[name]
    x, y = plain(family, n, p, density=density)
    options = FAMILIES[family] | options
    if "fortran" in name:
        options["weights"] = np.resize([1, 0.5, 2, 3, 0], n)
    problem = problem_of(x, y, precision=float, **options)
    x = STORAGES[storage](x)
    fit = certified_fit(x, y, problem=problem, n_lambda=12, n_threads=1, **options)
    for n_threads in (2, 5):
        assert_identical(lp.glmnet(x, y, n_lambda=12, n_threads=n_threads, **options), fit)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("mean", [3.5, 1e6])
def test_x_too_large_to_copy_is_centred_precisely(family, order, mean):
    """With means near 0 it is multiplied where it lies, and otherwise it is centred first."""
    n, p = 45_001, 75
    x, y = plain(family, n, p)
    x = np.asarray((x + mean) * np.geomspace(1e-6, 1e6, p), order=order)
    weights = np.resize([1, 0.5, 2, 3, 0], n)
    x[4] = 1e300
    options = FAMILIES[family] | {"weights": weights, "exclude": [0, 40]}
    problem = problem_of(x, y, precision=float, **options)
    fit = certified_fit(x, y, problem=problem, lambdas=[0.01, 1e-4, 0], tol=1e-8, **options)
    assert fit.df[-1] == p - 2


@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("spread", [0, 10, 40])
def test_a_wide_scan_misses_no_column_however_uneven_the_rows(family, order, spread):
    """Near copies of each column lie closer to the threshold than 16 bits can tell."""
    rng = np.random.default_rng(3)
    x = np.repeat(rng.standard_t(2, (233, 60)), 9, axis=1)
    x = np.asarray(x + 1e-5 * rng.normal(size=x.shape), order=order)
    weights = 10 ** -(spread * rng.random(233) ** 8)
    y = respond(x[:, ::9], family)
    certified_fit(x, y, weights=weights, n_lambda=10, tol=1e-7, **FAMILIES[family])


@pytest.mark.parametrize("family", ["binomial", "gaussian", "poisson"])
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_tall_correlated_heavy_tailed_columns(family, dtype):
    """A Gram matrix from sampled rows misses both the rare large values and the rare dummies."""
    rng = np.random.default_rng(2)
    x = np.exp(1.5 * rng.normal(size=(30_000, 40)) + rng.normal(size=(30_000, 1)))
    x[:, 30:] = rng.random((30_000, 10)) < 3e-4
    x = x.astype(dtype)
    y = respond(x, family, strength=2)
    problem = problem_of(x, y, family=family, precision=float)
    certified_fit(x, y, problem=problem, family=family, n_lambda=20)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8])
@pytest.mark.parametrize("order", "CF")
def test_a_dense_matrix_of_mostly_zeros_is_fitted_as_a_sparse_one(order, dtype):
    rng = np.random.default_rng(0)
    x = np.asarray(rng.integers(-9, 9, (600, 70)) * (rng.random((600, 70)) < 0.08), dtype, order)
    y = respond(x.astype(float), "binomial")
    fit = certified_fit(x[::-1], y[::-1], family="binomial", **SHORT)
    assert_identical(fit, lp.glmnet(sparse.csc_array(x[::-1]), y[::-1], family="binomial", **SHORT))


def test_a_dense_matrix_that_only_samples_as_zeros_is_fitted_whole():
    x, y = plain("binomial", 4096, 8)
    x[::4] = 0
    certified_fit(x, y, family="binomial", **SHORT)


def test_nan_among_zeros_is_found():
    x = np.eye(200)
    x[7, 3] = np.nan
    with pytest.raises(ValueError, match="column 3 is NaN in row 7"):
        lp.glmnet(x, np.arange(200.0))


def certified_deviances():
    """Certify each family on each kind of kernel, on whichever engine this process has."""
    ratios = []
    for family in FAMILIES:
        for n, p in [(3_001, 37), (61, 703)]:
            x, y = plain(family, n, p, density=0.7)
            x = np.rint(10 * x)
            options = many_options(family, n, p) | {"alpha": 0.8}
            problem = problem_of(x, y, precision=float, **options)
            stored = [x.astype(t, order=o) for t in ("float64", "float32", "int8") for o in "CF"]
            for each in [*stored, sparse.csc_array(x)]:
                ratios.append(certified_fit(each, y, problem=problem, **options, **SHORT).dev_ratio)
        x, y = plain(family)
        extreme = np.resize([0, 0, 0, -800, 0, 40, -40], 100) * (1 if family != "poisson" else 0.1)
        certified_fit(x, y, offset=per_link(extreme, family), **FAMILIES[family], **SHORT)
    return _engine.instruction_set(), ratios


@pytest.fixture(scope="module")
def native():
    return certified_deviances()


@pytest.mark.parametrize("level", INSTRUCTION_SETS)
def test_each_instruction_set_gives_the_same_certified_answers(level, native, monkeypatch):
    if INSTRUCTION_SETS.index(level) > INSTRUCTION_SETS.index(native[0]):
        pytest.skip(f"this processor or build has no {level} engine")
    monkeypatch.setenv("LAMBDAPATH_ISA", level)
    used, ratios = run_apart(certified_deviances)
    assert used == level
    assert_allclose(ratios, native[1], atol=1e-8)


@every_family
@pytest.mark.parametrize("alpha", [1.0, 0.3])
@pytest.mark.parametrize("standardize", [True, False])
def test_reported_kkt_does_not_understate_the_violation(family, alpha, standardize):
    x, y = plain(family, 300, 40)
    x = (x + x[:, :1]) * np.geomspace(0.2, 5, 40)
    options = FAMILIES[family] | {"alpha": alpha, "standardize": standardize}
    fit, problem = lp.glmnet(x, y, tol=0.05, n_lambda=20, **options), problem_of(x, y, **options)
    true = [problem.kkt(m, lam) for m, lam in zip(as_models(fit.coef()), fit.lambdas, strict=True)]
    assert (true <= 1.001 * fit.kkt + 1e-12).all()


@pytest.mark.parametrize("name", ["spam", "adult", "prostate_singh"])
def test_real_data_under_default_settings(name, shared):
    with np.load(shared / "data" / f"{name}.npz") as data:
        x, y = data["x"], data["y"]
    problem = problem_of(x, y, family="binomial", precision=float)
    certified_fit(x, y, problem=problem, family="binomial")


@pytest.mark.parametrize(("alpha", "most"), [(1, 23), (0, 13)])
def test_interpolated_starts_save_passes(alpha, most):
    """With every lambda started from the one before, these paths take 27 and 15 passes."""
    fit = lp.glmnet(*plain("binomial", 200, 2000), family="binomial", alpha=alpha)
    assert len(fit.lambdas) == 100
    assert fit.work["passes"] <= most


def test_heavy_tails_do_not_hold_up_the_window(shared):
    """With each Gram matrix built for the median lane and no secant kept, these take 495 passes."""
    with np.load(shared / "data" / "spam.npz") as data:
        x, y = data["x"], data["y"]
    folds = np.arange(len(y)) % 10
    fits = [lp.glmnet(x, y, family="binomial", weights=folds != fold) for fold in range(10)]
    assert sum(fit.work["passes"] for fit in fits) <= 450


@pytest.mark.parametrize("shape", [(2000, 60), (300, 2000)])
def test_uncentred_sparse_columns_take_no_more_steps_than_centred_dense_ones(shape):
    rng = np.random.default_rng(0)
    x = (rng.random(shape) < 0.4) * 1.0
    y = rng.logistic(size=len(x)) < x[:, :5].sum(axis=1) - 2
    works = [certified_fit(z, y * 1.0, family="binomial").work for z in (x, sparse.csc_array(x))]
    dense, compressed = (work["sweeps"] + work["cg_steps"] for work in works)
    assert compressed < 1.5 * dense
