"""Data as users hold it gives the same fit as clean arrays, or an error that names the cause."""

import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import lambdapath as lp

RNG = np.random.default_rng(0)
X = RNG.integers(0, 4, (80, 5)).astype(float)
Y = (X[:, 0] - X[:, 1] + RNG.normal(size=80) > 0).astype(int)
WORDS = np.array(["no", "yes"])[Y]


def fit(x=X, y=Y, family="binomial", **options):
    return lp.glmnet(x, y, family=family, lambdas=[0.1, 0.01], tol=1e-9, **options)


def unaligned(x):
    moved = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    moved[:] = x
    return moved


def in_halves(x):
    """CSC with each entry stored twice, in falling rows."""
    n, p = x.shape
    rows = np.tile(np.arange(n)[::-1], 2 * p)
    values = np.vstack([x[::-1], x[::-1]]).T.ravel() / 2
    return sparse.csc_array((values, rows, np.arange(p + 1) * 2 * n), shape=x.shape)


TYPES = ["f2", "f4", ">f8", "g", "i1", "u1", "i2", ">i4", "i8", "u8", "O"]
FORMS = {
    **{kind: X.astype(kind) for kind in TYPES},
    **{
        name: getattr(sparse, name)(X.astype(np.int16))
        for layout in ("csc", "csr", "coo", "bsr", "lil", "dok")
        for name in (f"{layout}_array", f"{layout}_matrix")
    },
    "duplicates": in_halves(X),
    "list": X.tolist(),
    "decimal": [[Decimal(value) for value in row] for row in X],
    "reversed": X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned(X),
    "unmasked": np.ma.array(X, mask=False),
    "pandas": pd.DataFrame(X),
    "nullable": pd.DataFrame(X).astype("Int64"),
    "polars": pl.DataFrame(X),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_x_fits_and_predicts_alike(form):
    clean, other = fit(), fit(FORMS[form])
    assert_allclose(other.coef(), clean.coef(), atol=1e-7)
    assert_allclose(clean.predict(FORMS[form]), clean.predict(X), atol=1e-12)
    assert_allclose(other.predict(FORMS[form]), clean.predict(X), atol=1e-6)


def test_a_dict_and_a_record_array_are_frames():
    frame = pd.DataFrame(X, columns=list("abcde"))
    for x in (frame.to_dict("list"), frame.to_records(index=False)):
        assert fit(x).feature_names == list("abcde")
        assert_allclose(fit(x).predict(x), fit().predict(X), atol=1e-6)


def test_bool_x_is_zeros_and_ones():
    assert_allclose(fit(X > 1).coef(), fit((X > 1) * 1.0).coef(), atol=1e-7)


def test_a_sparse_matrix_is_put_in_order_on_a_copy():
    x = in_halves(X)
    fit(x)
    for name in ("data", "indices", "indptr"):
        assert_array_equal(getattr(x, name), getattr(in_halves(X), name))


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (Y == 1, [False, True]),
        (2 * Y - 1, [-1, 1]),
        (Y + 0.5, [0.5, 1.5]),
        (Y[:, None], [0, 1]),
        (WORDS, ["no", "yes"]),
        (WORDS.tolist(), ["no", "yes"]),
        (pd.Series(WORDS, dtype="string"), ["no", "yes"]),
        (pd.Series(Y, dtype="Int8"), [0, 1]),
        (pd.DataFrame({"y": WORDS}), ["no", "yes"]),
        (pl.Series(WORDS), ["no", "yes"]),
        (pl.Series(WORDS).cast(pl.Categorical), ["no", "yes"]),
        (pd.Categorical.from_codes(2 * Y, ["well", "unused", "ill"]), ["well", "ill"]),
        (pl.Series(np.array(["well", "ill"])[Y]).cast(pl.Enum(["well", "ill"])), ["well", "ill"]),
        (np.column_stack([1 - Y, Y]), [0, 1]),
        (pd.DataFrame({"well": 1 - Y, "ill": Y}), ["well", "ill"]),
    ],
)
def test_the_second_label_is_the_event_and_labels_come_back(y, classes):
    clean, other = fit(), fit(y=y)
    assert other.classes.tolist() == classes
    assert_allclose(other.coef(), clean.coef(), atol=1e-7)
    expected = [classes[k] for k in clean.predict(X, 0.01, type="class")]
    assert other.predict(X, 0.01, type="class").tolist() == expected


@pytest.mark.parametrize(("family", "n_classes"), [("binomial", 2), ("multinomial", 3)])
def test_counts_equal_one_row_for_each_trial(family, n_classes):
    counts = np.random.default_rng(1).poisson(1, (80, n_classes))
    rows, labels = (np.repeat(index.ravel(), counts.ravel()) for index in np.indices(counts.shape))
    weights = 1 + X[:, 0]
    assert_allclose(
        fit(X, counts, family, weights=weights).coef(),
        fit(X[rows], labels, family, weights=weights[rows]).coef(),
        atol=1e-7,
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": np.ma.masked_equal(X, 3)}, "x has masked"),
        ({"x": X[:, 0]}, "x must be a 2-D"),
        ({"x": [[1, 2], [3]]}, "x is not a rectangular"),
        ({"x": X.astype(str).astype(object)}, "x is not numeric"),
        ({"x": X.astype("M8[s]")}, "x is not numeric"),
        ({"y": np.ma.masked_equal(Y, 1)}, "y has masked"),
        ({"y": [*WORDS[1:], np.nan]}, "y must be finite.*row 79"),
        ({"y": pd.Series([*WORDS[1:], None], dtype="string")}, "y must be finite.*row 79"),
        ({"y": [*WORDS[1:], 1]}, "y mixes labels"),
        ({"y": None}, "y is required"),
        ({"y": WORDS, "family": "gaussian"}, "y is not numeric"),
        ({"family": "logistic"}, "family must be one of"),
        ({"weights": X}, "weights must be a vector"),
        ({"standardize": "FALSE"}, "standardize must be True or False"),
        ({"alpha": [0.5, 1]}, "alpha must be one number"),
        ({"max_df": 2.5}, "max_df must be a whole number"),
        ({"exclude": [True, False]}, "exclude is a mask of 2 values"),
        ({"exclude": ["a"]}, "x has no column names"),
        ({"exclude": len}, "exclude must list columns"),
        ({"penalty_factor": {5: 0}}, "penalty_factor holds column 5"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(**arguments)


def test_a_column_of_identifiers_is_no_multinomial_response():
    with pytest.raises(ValueError, match=r"1001 classes.*limit is 1000"):
        fit(np.ones((1001, 1)), np.arange(1001), "multinomial")


@pytest.mark.parametrize("exclude", [0, [0], {0}, np.array(0), np.array([0.0]), np.arange(5) == 0])
def test_exclude_takes_positions_or_a_mask(exclude):
    assert_array_equal(fit(exclude=exclude).coef(), fit(exclude=[0]).coef())
    assert not fit(exclude=exclude).coef()[1].any()


def test_a_fit_imports_no_optional_library():
    code = (
        "import sys, lambdapath\n"
        "lambdapath.glmnet([[1.0], [2.0], [4.0]], [1, 2, 3]).predict([[1.0]])\n"
        "print(*{name.split('.')[0] for name in sys.modules})"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "sklearn", "matplotlib", "narwhals", "formulaic", "tqdm"} & {*loaded}


def test_importing_defers_scipy_formulas_and_dask():
    code = "import sys, lambdapath; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "lambdapath._design", "lambdapath._dask"} & {*loaded}


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[progress\]"'):
        fit(progress=True)


def test_true_is_one_whatever_byte_holds_it():
    flags = np.random.default_rng(0).random((60, 4)) < 0.5
    odd = (flags * np.uint8(254)).view(bool)
    expected, found = (
        lp.glmnet(each[:, 1:], each[:, 0], family="binomial") for each in (flags, odd)
    )
    np.testing.assert_array_equal(found.coef(), expected.coef())
