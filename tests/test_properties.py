"""Seeded random mixes of data, storage and options: the certificate, and equivalent problems."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import lambdapath as lp
from certify import TIGHT, certified_fit, solved_or_separated
from oracle import UndecidedError
from problems import CHOICES, build, mean_of, random_recipe

# Problems whose fitted probabilities and means are unique and well-conditioned.
TAME = CHOICES | {
    "shape": ((90, 6), (90, 20), (90, 120)),
    "columns": ("normal", "correlated", "half_zero"),
    "means": (0, 3),
    "scales": (0, 2),
    "response": ("moderate", "noise"),
    "weights": (None, "uniform"),
    "offset": (None, "small"),
    "storage": ("c", "fortran"),
    "dtype": ("float64",),
    "alpha": (1.0, 0.5, 0.0),
    "factors": (None, "uniform", "excluded"),
    "grid": ("default",),
    "tol": (TIGHT,),
}
PER_ROW = ("weights", "offset")
PER_COLUMN = ("penalty_factor", "lower_limits", "upper_limits")


def recipes(choices):
    entries = {name: st.sampled_from(values) for name, values in choices.items()}
    return st.fixed_dictionaries(entries | {"seed": st.integers(0, 2**32 - 1)})


def tame(recipe):
    """Five points, which no early stop can shorten, and a generator for the test's own draws."""
    x, y, options = build(recipe)
    options |= {"n_lambda": 5, "lambda_min_ratio": 0.02}
    return x, y, options, np.random.default_rng([recipe["seed"], 2])


def select(options, names, index):
    """The options, with those of these names that are arrays cut down to the index."""
    return options | {n: options[n][index] for n in names if np.ndim(options.get(n)) > 0}


def means(fit, x, options):
    return fit.predict(x, type="response", offset=options.get("offset"))


def assert_equivalent(x, y, options, other_x, other_y, other_options, *, same_rows=None):
    """Both problems give one grid, and the same means on x. same_rows is x in the other's terms."""
    fit, other = lp.glmnet(x, y, **options), certified_fit(other_x, other_y, **other_options)
    assert_allclose(other.lambdas, fit.lambdas, rtol=1e-8)
    assert_allclose(other.dev_ratio, fit.dev_ratio, atol=1e-7)
    theirs = means(other, x if same_rows is None else same_rows, options)
    assert_allclose(theirs, means(fit, x, options), rtol=1e-5, atol=1e-6)


@settings(max_examples=400)
@given(recipes(CHOICES))
def test_any_problem_is_certified_or_truly_separated(recipe):
    x, y, options = build(recipe)
    try:
        solved_or_separated(x, y, **options)
    except UndecidedError:
        reject()


@given(recipes(TAME))
def test_integer_weights_equal_repeated_rows(recipe):
    x, y, options, rng = tame(recipe | {"weights": None})
    counts = rng.integers(1, 4, len(y))
    rows = np.arange(len(y)).repeat(counts)
    weighted = options | {"weights": counts}
    assert_equivalent(x, y, weighted, x[rows], y[rows], select(options, PER_ROW, rows))


@given(recipes(TAME))
def test_zero_weights_equal_dropped_rows(recipe):
    x, y, options, rng = tame(recipe)
    kept = (rng.random(len(y)) < 0.7) | (np.arange(len(y)) < 5)
    zeroed = options | {"weights": options.get("weights", 1.0) * kept}
    assert_equivalent(x, y, zeroed, x[kept], y[kept], select(options, PER_ROW, kept))


@given(recipes(TAME), st.sampled_from([sparse.csc_array, sparse.csr_matrix, sparse.coo_array]))
def test_sparse_equals_dense(recipe, storage):
    x, y, options, _ = tame(recipe)
    assert_equivalent(x, y, options, storage(x), y, options, same_rows=storage(x))


@given(recipes(TAME), st.sampled_from([1, 6, 150]))
def test_standardised_columns_may_be_rescaled_and_shifted(recipe, power):
    x, y, options, rng = tame(recipe | {"standardize": True})
    scales = 10 ** rng.uniform(-power, power, x.shape[1])
    moved = (x + options["intercept"] * rng.normal(0, 100, x.shape[1])) * scales
    limits = {name: options[name] / scales for name in PER_COLUMN[1:] if name in options}
    assert_equivalent(x, y, options, moved, y, options | limits, same_rows=moved)


@given(recipes(TAME))
def test_columns_may_be_permuted(recipe):
    x, y, options, rng = tame(recipe)
    order = rng.permutation(x.shape[1])
    permuted = select(options, PER_COLUMN, order)
    permuted["exclude"] = np.argsort(order)[options.get("exclude", [])].tolist()
    assert_equivalent(x, y, options, x[:, order], y, permuted, same_rows=x[:, order])


@given(recipes(TAME))
def test_rows_may_be_permuted(recipe):
    x, y, options, rng = tame(recipe)
    order = rng.permutation(len(y))
    assert_equivalent(x, y, options, x[order], y[order], select(options, PER_ROW, order))


@given(recipes(TAME), st.sampled_from([np.asarray, sparse.csc_array]))
def test_a_fold_equals_a_plain_fit_on_its_training_rows(recipe, storage):
    x, y, options, _ = tame(recipe)
    if recipe["family"] not in ("gaussian", "poisson"):
        y[:15] = np.arange(15) // 3 % (y.max() + 1)  # Each class is in each fold.
    fold_id = np.arange(len(y)) % 3
    cv = lp.cv_glmnet(storage(x), y, fold_id=fold_id, keep=True, **options)
    del options["n_lambda"], options["lambda_min_ratio"]
    for fold in range(3):
        held, train = fold_id == fold, fold_id != fold
        fit = lp.glmnet(x[train], y[train], lambdas=cv.lambdas, **select(options, PER_ROW, train))
        expected = means(fit, x[held], select(options, PER_ROW, held))
        assert_allclose(mean_of(cv.held_out[held], recipe["family"]), expected, 1e-5, 1e-6)


STALLS = [4093, 8388, 11168, 13240, 15260, 16183, 20142, 23499, 32129, 46428, 53965, 217498]
CRAWLING_SWEEPS = [577, 1996, 4787, 7567, 8810]
FAINT_SEPARATIONS = [533, 1202, 1415, 1774, 4673, 5776, 11505, 12187, 13705, 19965, 24320]
NEAR_SEPARATIONS = [1463, 9179, 13574, 105087, 212972]


@pytest.mark.parametrize("seed", STALLS + CRAWLING_SWEEPS + FAINT_SEPARATIONS + NEAR_SEPARATIONS)
def test_hard_cases_that_the_campaign_found(seed):
    x, y, options = build(random_recipe(seed))
    assert solved_or_separated(x, y, **options) in ("solved", "separated")


@pytest.mark.parametrize("seed", [12949, 14426, 17669])
def test_a_fit_that_rounding_would_ruin_is_refused_or_right(seed):
    x, y, options = build(random_recipe(seed))
    with contextlib.suppress(lp.ConvergenceError, lp.InputError):
        solved_or_separated(x, y, **options)
