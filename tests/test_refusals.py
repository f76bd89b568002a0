"""Problems that have no answer get an error that names the argument and the cause."""

import sys

import numpy as np
import pytest
from scipy import sparse

import lambdapath as lp
from isolation import run_apart
from problems import CLASSIFIERS, FAMILIES, STORAGES, per_link, plain

every_family = pytest.mark.parametrize("family", FAMILIES)
not_finite = pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])


def assert_refused(words, x, y, **options):
    """The message must hold each of these patterns as whole words."""
    pattern = "(?s)" + "".join(rf"(?=.*\b(?:{word})\b)" for word in words)
    with pytest.raises((ValueError, TypeError), match=pattern):
        lp.glmnet(x, y, **options)


def with_value(values, index, value):
    values = np.array(values, float)
    values[index] = value
    return values


@not_finite
@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("place", [(0, 0), (50, 3), (100, 6)], ids=str)
def test_x_must_be_finite(value, storage, dtype, place):
    x, y = plain("binomial", 101, 7)
    x = STORAGES[storage](with_value(x, place, value).astype(dtype))
    assert_refused(["x", "finite"], x, y, family="binomial")


@not_finite
@pytest.mark.parametrize("storage", ["c", "fortran", "csc"])
def test_x_must_be_finite_in_a_large_matrix_and_in_a_whole_column(value, storage):
    x, y = plain("gaussian", 20_000, 60)
    for place in [(-1, -1), (slice(None), 5)]:
        assert_refused(
            ["x", "finite"], STORAGES[storage](with_value(x, place, value)), y, n_threads=2
        )


@every_family
@not_finite
def test_y_weights_and_offset_must_be_finite(family, value):
    x, y = plain(family)
    spoiled = with_value(np.ones(100), 99, value)
    assert_refused(["y", "finite"], x, with_value(y, 99, value), **FAMILIES[family])
    assert_refused(["weights"], x, y, weights=spoiled, **FAMILIES[family])
    with np.errstate(invalid="ignore"):
        offset = per_link(spoiled, family)
    assert_refused(["offset", "finite"], x, y, offset=offset, **FAMILIES[family])


BAD_OPTIONS = {
    "alpha": [np.nan, -0.1, 1.0001, np.inf],
    "lambdas": [[np.nan], [0.1, np.nan], [0.1, -1e-9], [], [np.inf, 0.1]],
    "n_lambda": [0, -1, 2.5],
    "lambda_min_ratio": [np.nan, 0, 1, -0.1, 2],
    "penalty_factor": [[np.nan, 1, 1, 1, 1, 1], [-1, 1, 1, 1, 1, 1], [-np.inf] + 5 * [1], 6 * [0]],
    "lower_limits": [np.nan, 0.1, np.inf, [0, 0, 0, 0, 0, 1e-300], [0, 0, 0, 0, 0, np.nan]],
    "upper_limits": [np.nan, -0.1, -np.inf, [1, 1, 1, 1, 1, np.nan]],
    "exclude": [[6], [-1], [2**40], [2**70], [0.5]],
    "max_df": [-1],
    "tol": [np.nan, 0, -1e-3, np.inf],
    "n_threads": [0],
    "weights": [with_value(np.ones(100), 7, -1e-9), np.zeros(100), -np.ones(100)],
    "type_multinomial": ["both"],
}


@every_family
@pytest.mark.parametrize(
    ("name", "value"), [(name, value) for name, values in BAD_OPTIONS.items() for value in values]
)
def test_values_out_of_range_are_never_clamped(family, name, value):
    assert_refused([name], *plain(family), **(FAMILIES[family] | {name: value}))


@every_family
@pytest.mark.parametrize("change", [-1, 1])
def test_wrong_lengths_give_the_name_and_both_sizes(family, change):
    x, y = plain(family)
    n, p, options = 100 + change, 6 + change, FAMILIES[family]
    assert_refused(["y", n, 100], x, np.resize(y, n), **options)
    assert_refused(["weights", n, 100], x, y, weights=np.ones(n), **options)
    assert_refused(["offset", n, 100], x, y, offset=per_link(np.ones(n), family), **options)
    for name, value in [("penalty_factor", 1), ("lower_limits", -1), ("upper_limits", 1)]:
        assert_refused([name, p, 6], x, y, **options, **{name: np.full(p, value)})


@pytest.mark.parametrize(
    ("convert", "cause"),
    [
        (lambda x: x + 1j, "complex"),
        (lambda x: sparse.csc_array(x + 1j), "complex"),
        (lambda x: x.astype(str), "numeric"),
        (lambda x: x.astype(str).astype(object), "numeric"),
        (lambda x: x[:, :0], "columns?"),
        (lambda x: sparse.csc_array(x[:, :0]), "columns?"),
        (lambda x: x[:, :, None], "2-D"),
    ],
)
def test_x_must_be_a_real_matrix_with_columns(convert, cause):
    x, y = plain("binomial")
    assert_refused(["x", cause], convert(x), y, family="binomial")


@every_family
def test_no_rows(family):
    assert_refused(["x|y", "rows?"], np.empty((0, 3)), np.empty(0), **FAMILIES[family])


@pytest.mark.parametrize("family", CLASSIFIERS)
def test_one_class(family):
    x, y = plain(family)
    assert_refused(["y", "class|classes", "spam"], x, ["spam"] * 100, **FAMILIES[family])
    for label in (0, 1):
        assert_refused(
            ["y|weights", "class|classes"], x, y, weights=1.0 * (y == label), **FAMILIES[family]
        )


@pytest.mark.parametrize("family", CLASSIFIERS)
def test_a_class_with_no_counts(family):
    x, y = plain(family)
    counts = with_value(np.ones((100, y.max() + 1)), (slice(None), 1), 0)
    assert_refused(["y", "class|classes"], x, counts, **FAMILIES[family])


def test_three_classes_are_not_binomial():
    x, _ = plain("binomial")
    assert_refused(
        ["y", "ant", "bee", "cat"], x, np.resize(["ant", "bee", "cat"], 100), family="binomial"
    )


@pytest.mark.parametrize("family", [*CLASSIFIERS, "poisson"])
def test_counts_must_not_be_negative_or_all_zero(family):
    x, y = plain(family)
    counts = y if family == "poisson" else np.eye(y.max() + 1)[y]
    assert_refused(["y"], x, with_value(counts, 4, -1), **FAMILIES[family])
    assert_refused(["y"], x, 0 * counts, **FAMILIES[family])


def test_poisson_counts_that_are_all_zero_where_there_is_weight():
    x, y = plain("poisson")
    assert_refused(["y"], x, y, family="poisson", weights=1.0 * (y == 0))


def test_poisson_counts_that_are_all_too_small():
    x, y = plain("poisson")
    assert_refused(["y", "1e-200"], x, 1e-250 * y, family="poisson")


def test_gaussian_y_that_is_constant_has_no_scale():
    x, y = plain("gaussian")
    assert_refused(["y", "constant"], x, np.full(100, 0.1))
    assert_refused(["y", "constant"], x, y, offset=y)


def test_binomial_takes_no_offset_of_two_columns():
    """R fits with the first of them and predicts with the second."""
    x, y = plain("binomial")
    assert_refused(["offset"], x, y, family="binomial", offset=x[:, :2])


def refuse_malformed_sparse():
    x, y = plain("gaussian", 30, 30, density=0.5)
    faults = [
        *(("indices", 5, value) for value in (30, -1, 2**31 - 1)),
        *(("indptr", 2, value) for value in (0, -4, 10**6)),
        ("indptr", 0, 1),
        ("indptr", -1, 10**6),
    ]
    for storage in ("csc", "csr"):
        for name, index, value in faults:
            matrix = STORAGES[storage](x)
            getattr(matrix, name)[index] = value
            assert_refused(["x"], matrix, y)
    matrix = sparse.csc_array(x)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    matrix.indices[0] += 2**32  # Valid again, if it is cut to 32 bits.
    assert_refused(["x"], matrix, y)


def test_malformed_sparse_indices_do_not_crash():
    run_apart(refuse_malformed_sparse)


def refuse_huge_requests():
    """Under these caps, a refusal that comes only after the attempt is a MemoryError or a kill."""
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    x, y = plain("gaussian", 10, 3)
    for n_lambda in (2**31 - 1, 2**31, 2**32 + 5, 10**12, 10**30):
        assert_refused(["n_lambda"], x, y, n_lambda=n_lambda)
    for p in (2**31, 2**32 + 3):
        assert_refused(["x"], sparse.coo_array(([1.0], ([0], [0])), shape=(10, p)), y)
        assert_refused(["x"], np.broadcast_to(x[:, :1], (10, p)), y)
    assert_refused(["x"], sparse.csc_array((2**32 + 10, 3)), y)


def test_huge_requests_are_refused_before_any_work(monkeypatch):
    if sys.platform != "linux":
        pytest.skip("needs Linux's cap on address space")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # Each of its threads reserves address space.
    run_apart(refuse_huge_requests)
