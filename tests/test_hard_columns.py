"""Problems that have an answer, though their columns break other solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import lambdapath as lp
from certify import TIGHT, as_models, certified_fit, certify_models, problem_of
from problems import FAMILIES, STORAGES, n_links, plain, respond

pytestmark = pytest.mark.parametrize("family", FAMILIES)
every_storage = pytest.mark.parametrize("storage", ["c", "fortran", "csc"])
DOWN_TO_1E_6 = np.geomspace(0.3, 1e-6, 30)
SHORT = {"n_lambda": 5, "lambda_min_ratio": 1e-3, "tol": TIGHT}


def fit_of(family, x, y, storage="c", **options):
    return certified_fit(STORAGES[storage](x), y, **FAMILIES[family], **options)


def slopes(fit):
    """(L, p, K)"""
    return as_models(fit.coef())[:, 1:]


@every_storage
@pytest.mark.parametrize("factors", [None, [0, 1, 1, 1, 1, 1, 0, 1]], ids=["penalised", "free"])
@pytest.mark.parametrize("lambdas", [DOWN_TO_1E_6, [0.0]], ids=["path", "zero"])
def test_duplicate_columns(family, storage, factors, lambdas):
    x, y = plain(family)
    fit_of(
        family, np.c_[x, x[:, 0], -2 * x[:, 1]], y, storage, penalty_factor=factors, lambdas=lambdas
    )


@every_storage
@pytest.mark.parametrize("factor", [1, 0])
def test_full_set_of_dummies(family, storage, factor):
    x, y = plain(family, 200, 3)
    x = np.c_[x, np.eye(4)[np.arange(200) % 4]]
    factors = [1, 1, 1] + 4 * [factor]
    fit_of(family, x, y, storage, penalty_factor=factors, lambdas=[*DOWN_TO_1E_6, 0], tol=1e-6)


@every_storage
@pytest.mark.parametrize("gap", [1e-3, 1e-5])
@pytest.mark.parametrize("alpha", [1.0, 0.5])
def test_nearly_collinear_columns(family, storage, gap, alpha):
    x, y = plain(family)
    x[:, 1:3] = x[:, :1] + gap * x[:, 1:3]
    fit_of(family, x, y, storage, alpha=alpha, lambdas=DOWN_TO_1E_6)


@every_storage
@pytest.mark.parametrize("standardize", [True, False])
def test_powers_of_the_year(family, storage, standardize):
    year = np.random.default_rng(0).integers(1990, 2021, 200).astype(float)
    y = respond(np.c_[year, (year - 2005) ** 2], family)
    x = np.c_[year, year**2, year**3]
    fit_of(family, x, y, storage, standardize=standardize, lambdas=DOWN_TO_1E_6)


@every_storage
@pytest.mark.parametrize("standardize", [True, False])
def test_large_means_without_an_intercept(family, storage, standardize):
    x, y = plain(family)
    options = {"intercept": False, "standardize": standardize, "lambdas": DOWN_TO_1E_6}
    fit_of(family, x + 1000, y, storage, **options)


@every_storage
@pytest.mark.parametrize("value", [0, 0.1, 1e9 + 0.1, 1e200])
@pytest.mark.parametrize("factor", [1, 0])
def test_constant_column_gets_exactly_zero(family, storage, value, factor):
    x, y = plain(family)
    weights = np.random.default_rng(1).uniform(0.1, 3, 100)
    weights[90:] = 0
    x[:, 0] = x[:90, 1] = value  # The second is constant only where there is weight.
    factors = [factor, factor, 1, 1, 1, 1]
    fit = fit_of(family, x, y, storage, weights=weights, penalty_factor=factors, n_lambda=10)
    assert not slopes(fit)[:, :2].any()
    assert fit.df[-1] > 0


@every_storage
def test_nearly_constant_column_is_a_predictor_unless_rounding_would_ruin_it(family, storage):
    x, y = plain(family)
    x[:, 0] = np.where(y > np.median(y) - 0.5, 1 + 2.0**-40, 1.0)
    x[::4, 0] = 1
    dummy = np.c_[x[:, 0] > 1, x[:, 1:]]
    fit = lp.glmnet(STORAGES[storage](x), y, **FAMILIES[family], **SHORT)
    assert_allclose(fit.dev_ratio, fit_of(family, dummy, y, **SHORT).dev_ratio, atol=1e-7)

    x[x[:, 0] > 1, 0] = np.nextafter(1.0, 2)
    with pytest.raises(lp.InputError, match="beside its mean in column 0"):
        lp.glmnet(STORAGES[storage](x), y, **FAMILIES[family], **SHORT)


@every_storage
@pytest.mark.parametrize("grid", [{"lambdas": [1, 0.1, 0]}, {}], ids=["given", "generated"])
def test_all_columns_constant_gives_the_null_model(family, storage, grid):
    _, y = plain(family)
    fit = fit_of(family, np.tile([0, 1, 0.1], (100, 1)), y, storage, **grid)
    assert not fit.df.any()


@every_storage
def test_column_of_ones_stands_in_for_the_intercept(family, storage):
    x, y = plain(family)
    options = {"standardize": False, "tol": TIGHT}
    with_ones = np.c_[np.ones(100), x + 1]
    fit = fit_of(family, with_ones, y, storage, intercept=False, lambdas=[1e-3, 0], **options)
    assert slopes(fit)[0, 0].any()
    expected = fit_of(family, x + 1, y, lambdas=[0], **options)
    assert_allclose(
        fit.predict(with_ones, 0, type="response"),
        expected.predict(x + 1, 0, type="response"),
        atol=1e-7,
    )


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("intercept", [True, False])
def test_sparse_constant_column_under_random_weights_matches_dense(family, seed, intercept):
    x, y = plain(family, density=0.3)
    x[:, 5] = 0.7
    options = SHORT | {"weights": np.random.default_rng(seed).random(100), "intercept": intercept}
    fit, dense = fit_of(family, x, y, "csc", **options), fit_of(family, x, y, **options)
    assert_allclose(fit.lambdas, dense.lambdas, rtol=1e-10)
    assert not slopes(fit)[:, 5].any()


@every_storage
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("mean", [1e9, -1e13])
def test_timestamps_match_the_centred_column(family, storage, standardize, mean):
    x, y = plain(family, density=0.5)
    shift = [mean, 0, 0, 0, 0, mean]
    options = SHORT | {"standardize": standardize}
    fit = fit_of(family, x + shift, y, storage, **options)
    expected = fit_of(family, (x + shift) - shift, y, **options)
    assert_allclose(fit.lambdas, expected.lambdas, rtol=1e-9)
    assert_allclose(slopes(fit), slopes(expected), atol=1e-6)


def test_sparse_timestamps_whose_zeros_have_no_weight(family):
    x, y = plain(family)
    x[:, 0] += 1e9
    x[40:, 0] = 0
    fit_of(family, x, y, "csc", weights=1.0 * (np.arange(100) < 40), **SHORT)


@every_storage
@pytest.mark.parametrize("power", [150, 200, 300])
@pytest.mark.parametrize("alpha", [1.0, 0.3])
def test_extreme_column_scales_change_only_the_units(family, storage, power, alpha):
    x, y = plain(family, density=0.7)
    scales = 10.0 ** np.linspace(-power, power, 6)
    fit = lp.glmnet(STORAGES[storage](x * scales), y, alpha=alpha, **FAMILIES[family], **SHORT)
    expected = fit_of(family, x, y, alpha=alpha, **SHORT)
    assert_allclose(fit.lambdas, expected.lambdas, rtol=1e-10)
    assert_allclose(slopes(fit) * scales[:, None], slopes(expected), atol=1e-6)


@every_storage
@pytest.mark.parametrize("alpha", [1.0, 0.5, 0.0])
@pytest.mark.parametrize(
    "grid", [{}, {"lambdas": np.geomspace(1e7, 1e-9, 17)}], ids=["own", "given"]
)
def test_unequal_scales_without_standardising(family, storage, alpha, grid):
    x, y = plain(family)
    x *= np.geomspace(1e-6, 1e8, 6)
    fit_of(family, x, y, storage, standardize=False, alpha=alpha, **grid)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_lasso_without_standardising_scales_with_all_of_x(family, scale):
    x, y = plain(family)
    fit, expected = (fit_of(family, x * s, y, standardize=False, **SHORT) for s in (scale, 1))
    assert_allclose(fit.lambdas / scale, expected.lambdas, rtol=1e-10)
    assert_allclose(slopes(fit) * scale, slopes(expected), atol=1e-6)


@every_storage
@pytest.mark.parametrize("seed", range(3))
def test_heavy_tails(family, storage, seed):
    x = np.random.default_rng(seed).standard_cauchy((100, 6)) ** 3
    fit_of(family, x, respond(np.arcsinh(x), family), storage, lambdas=DOWN_TO_1E_6)


@every_storage
@pytest.mark.parametrize("outlier", [1e6, -1e6, 1e10])
@pytest.mark.parametrize("lambdas", [np.geomspace(0.1, 1e-8, 15), [1e-8]], ids=["path", "cold"])
def test_one_huge_value_in_a_unit_column(family, storage, outlier, lambdas):
    x, _ = plain(family)
    y = respond(x[:, :1], family, strength=10)
    x[7, 0] = outlier
    fit_of(family, x, y, storage, lambdas=lambdas)


@every_storage
@pytest.mark.parametrize("value", [1e30, -1e300])
def test_huge_values_in_rows_of_weight_zero(family, storage, value):
    x, y = plain(family)
    expected = fit_of(family, x[:90], y[:90], **SHORT)
    x[90:] = value
    x, y = np.roll(x, 5, axis=0), np.roll(y, 5)  # The first row is among them.
    weights = np.roll(1.0 * (np.arange(100) < 90), 5)
    fit = fit_of(family, x, y, storage, weights=weights, **SHORT)
    assert_allclose(fit.coef(), expected.coef(), atol=1e-6)


@every_storage
@pytest.mark.parametrize("p", [4, 400])
def test_column_that_the_strong_rule_discards_still_enters(family, storage, p):
    """The last column starts with no gradient, far below the rule's 0.4 lambda_max.

    Its gradient then outruns lambda, as two close columns enter with opposite signs.
    """
    x, _ = plain(family, 300, p)
    signal = x[:, -1].copy()
    y = respond(x[:, -1:], family, strength=10 if family != "poisson" else 4)
    span = np.eye(3)[y] if n_links(family) > 1 else np.c_[np.ones(300), y]
    x -= span @ np.linalg.lstsq(span, x, rcond=None)[0]
    x[:, 0], x[:, 1] = x[:, 0] + 0.02 * signal, x[:, 0] - 0.02 * signal
    fit = fit_of(family, x, y, storage, n_lambda=2, lambda_min_ratio=0.7)
    assert slopes(fit)[1, -1].any()


def _scrambled_csc(x, index_type):
    """Each value as two halves, in shuffled order, with every zero stored."""
    n, p = x.shape
    rows = np.random.default_rng(0).permuted(np.tile(np.arange(n), (p, 2)), axis=1)
    values = np.take_along_axis(x.T, rows, axis=1) / 2
    matrix = sparse.csc_array((values.ravel(), rows.ravel(), 2 * n * np.arange(p + 1)), x.shape)
    matrix.indices, matrix.indptr = (
        matrix.indices.astype(index_type),
        matrix.indptr.astype(index_type),
    )
    return matrix


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("by_rows", [False, True])
def test_sparse_with_unsorted_duplicate_and_zero_entries(family, index_type, by_rows):
    x, y = plain(family, density=0.4)
    x[:, 5] = 0
    matrix = _scrambled_csc(x.T, index_type).T if by_rows else _scrambled_csc(x, index_type)
    before = [array.copy() for array in (matrix.data, matrix.indices, matrix.indptr)]
    fit = lp.glmnet(matrix, y, **FAMILIES[family], **SHORT)
    problem = problem_of(x, y, **FAMILIES[family])
    certify_models(problem, as_models(fit.coef()), fit.lambdas, TIGHT)
    for now, then in zip((matrix.data, matrix.indices, matrix.indptr), before, strict=True):
        assert_array_equal(now, then, strict=True)


def _read_only(x):
    return np.broadcast_to(x, x.shape)


def _unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), offset=1).reshape(x.shape)


def _field_of_records(x):
    records = np.zeros(x.shape, [("flag", "f4"), ("value", "f8")])
    records["value"] = x
    return records["value"]


HOLDERS = {
    "float32 with mean 1000": lambda x: (x + 1000).astype(np.float32),
    "float32 near its largest": lambda x: (x * 1e37).astype(np.float32),
    "float32 near its smallest": lambda x: (x * 1e-36).astype(np.float32),
    "float16": lambda x: x.astype(np.float16),
    "large int64": lambda x: (x * 100).astype(np.int64) + 2**40,
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "read-only": _read_only,
    "unaligned": _unaligned,
    "field of records": _field_of_records,
    "column stride 0": lambda x: np.broadcast_to(x[:, :1], x.shape),
    "overlapping windows": lambda x: np.lib.stride_tricks.sliding_window_view(x.ravel()[:105], 6),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_any_array_gives_the_answer_of_its_values_in_double(family, holder):
    x, y = plain(family)
    fit = certified_fit(HOLDERS[holder](x), y, **FAMILIES[family], **SHORT)
    assert fit.df[-1] > 0
