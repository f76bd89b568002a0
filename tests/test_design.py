"""Frames and formulas as design matrices."""

import datetime
import decimal
import json
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from lambdapath._design import Design, from_formula, from_frame
from lambdapath.datasets import load_titanic, titanic_matrix

COLUMNS = {
    "y": [0, 1, 1, 0, 1, 0],
    "a": [1.5, 2.0, -3.0, 4.0, 0.5, 6.0],
    "k": [100, 120, 3, 4, 5, 127],
    "g": ["u", "t", "v", "t", "u", "v"],
    "flag": [True, False, False, True, True, False],
}
LIBRARIES = {"dict": dict, "pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}


@pytest.fixture(params=LIBRARIES)
def make(request):
    return LIBRARIES[request.param]


def dense(x):
    return x.toarray() if scipy.sparse.issparse(x) else x


def test_titanic_is_the_same_table_in_every_form():
    arrays = load_titanic()
    assert (arrays["Survived"].sum(), np.isnan(arrays["Age"]).sum()) == (342, 177)
    expected = from_formula("Survived ~ .", arrays)
    assert expected.x.shape == (712, 11)
    for library in ("pandas", "polars"):
        assert_array_equal(from_formula("Survived ~ .", load_titanic(library)).x, expected.x)
    x, y, names = titanic_matrix()
    assert (x.shape, y.sum(), len(names)) == ((714, 7), 290, 7)


def test_a_frame_gets_one_indicator_for_each_level(make):
    x, design = from_frame(make(COLUMNS))
    assert design.names == ["y", "a", "k", "gt", "gu", "gv", "flag"]
    indicators = [[cell == level for cell in COLUMNS["g"]] for level in "tuv"]
    expected = [COLUMNS["y"], COLUMNS["a"], COLUMNS["k"], *indicators, COLUMNS["flag"]]
    assert_array_equal(x, np.array(expected, float).T)


def test_a_design_from_one_library_reads_any_other_by_name(make):
    x, design = from_frame(pd.DataFrame(COLUMNS))
    shuffled = {"extra": [None] * 6, **dict(reversed(COLUMNS.items()))}
    assert_array_equal(design.transform(make(shuffled)).x, x)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(COLUMNS).astype({"g": "string", "k": "Int8", "flag": "boolean"}),
        pd.DataFrame(COLUMNS).astype({"g": "category", "k": "int8", "a": "float32"}),
        pd.DataFrame(COLUMNS).astype(object),
        pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
        pd.DataFrame(COLUMNS, index=[5, 5, 3, 2, 9, 0]).astype({"a": pd.SparseDtype(float)}),
        pl.DataFrame(COLUMNS).cast({"g": pl.Categorical, "k": pl.Int8, "a": pl.Decimal(9, 2)}),
        pd.DataFrame(COLUMNS).to_records(index=False),
        pd.DataFrame(COLUMNS).to_dict("records"),
        pd.DataFrame(COLUMNS).to_dict("series"),
        {**COLUMNS, "a": [decimal.Decimal(cell) for cell in COLUMNS["a"]]},
    ],
)
def test_storage_types_do_not_change_the_design(frame):
    formula = "y ~ a + g * flag + k + I(k^2) + I(k * k) + k:a"
    expected, found = from_formula(formula, COLUMNS), from_formula(formula, frame)
    assert found.design.names == expected.design.names
    assert_array_equal(found.x, expected.x)
    assert_array_equal(found.x[:, found.design.names.index("I(k^2)")], np.square(COLUMNS["k"]))
    assert_array_equal(from_frame(frame)[0], from_frame(COLUMNS)[0])


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(COLUMNS).astype({"g": pd.CategoricalDtype(list("vwut"))}),
        pd.DataFrame(COLUMNS).astype({"g": pd.CategoricalDtype(list("vwut"), ordered=True)}),
        pl.DataFrame(COLUMNS).cast({"g": pl.Enum(list("vwut"))}),
    ],
)
def test_declared_levels_keep_their_order_and_unused_ones_go(frame):
    assert from_formula("y ~ g", frame, contrasts=True).design.names == ["gu", "gt"]


def test_levels_match_across_integers_floats_and_text():
    rows = from_formula("y ~ factor(k)", COLUMNS)
    assert rows.design.names[:4] == ["factor(k)3", "factor(k)4", "factor(k)5", "factor(k)100"]
    for cell in (100, 100.0, "100", np.float32(100)):
        assert_array_equal(rows.design.transform({"k": cell}).x, rows.x[:1])


def test_intervals_from_pandas_cut_are_levels_despite_gaps():
    frame = pd.DataFrame({"y": [0, 1, 1], "band": pd.cut([5, np.nan, 15], [0, 10, 20])})
    rows = from_formula("y ~ band", frame)
    assert rows.design.names == ["band(0, 10]", "band(10, 20]"]
    assert_array_equal(rows.x, np.eye(2))


def test_a_new_row_may_be_a_series_and_give_truth_as_a_number():
    rows = from_formula("y ~ g + flag", COLUMNS)
    row = pd.DataFrame(COLUMNS).astype({"flag": int}).iloc[0]
    assert_array_equal(rows.design.transform(row).x, rows.x[:1])


def test_a_removed_column_costs_no_rows():
    assert (
        from_formula("y ~ . - gaps", {**COLUMNS, "gaps": [None] * 6}, contrasts=True).kept is None
    )


def test_huge_integer_levels_stay_distinct(make):
    frame = make({"y": [0, 1], "id": [2**60, 2**60 + 1]})
    assert_array_equal(from_formula("y ~ factor(id)", frame).x, np.eye(2))


@pytest.mark.parametrize("variable", ["a", "I(a > 1)", "scale(a)", "factor(a > 1)", "poly(a, 2)"])
def test_a_missing_input_drops_only_its_row(make, variable):
    frame = make({**COLUMNS, "a": [1.5, None, -3.0, 4.0, float("nan"), 6.0]})
    rows = from_formula(f"y ~ {variable}", frame, weights=np.arange(6))
    assert (rows.kept.tolist(), rows.n_dropped, rows.missing) == ([0, 2, 3, 5], 2, {variable: 2})
    assert_array_equal(rows.weights, rows.kept)
    assert_array_equal(rows.y, [0, 1, 0, 0])
    new = rows.design.transform(frame)
    assert_array_equal(new.spread(np.arange(4)), [0, np.nan, 1, 2, np.nan, 3])


def test_masked_values_are_missing():
    masked = np.ma.array(COLUMNS["k"], mask=[0, 1, 0, 0, 0, 0])
    assert from_formula("y ~ k", {**COLUMNS, "k": masked}).missing == {"k": 1}


@pytest.mark.parametrize(
    "variable",
    ["scale(a)", "poly(a, 2)", "I(a - mean(a))", "cut(a, 2)", "as.numeric(factor(g))"],
)
def test_a_row_is_encoded_the_same_alone_as_among_others(variable):
    rows = from_formula(f"y ~ {variable}", COLUMNS)
    last = {name: cells[-1] for name, cells in COLUMNS.items()}
    assert_allclose(rows.design.transform(last).x, rows.x[-1:])


def test_many_levels_stay_sparse_and_equal_the_dense_products():
    rng = np.random.default_rng(0)
    level, side, a = rng.integers(200, size=3000), rng.integers(2, size=3000), rng.normal(size=3000)
    frame = {"y": a, "g": [f"g{k:03}" for k in level], "s": np.array(["l", "r"])[side], "a": a}
    x = from_formula("y ~ a + g + s:g:a", frame).x
    assert x.format == "csc"
    assert x.nnz == 9000
    crossed = np.eye(400)[level + 200 * side] * a[:, None]
    assert_array_equal(x.toarray(), np.column_stack([a, np.eye(200)[level], crossed]))
    assert scipy.sparse.issparse(from_frame(frame)[0])


@pytest.mark.parametrize("shape", [(20_000, 20), (400, 3000)])
def test_a_numeric_frame_costs_at_most_one_copy(shape):
    array = np.random.default_rng(0).normal(size=shape)
    frame = pd.DataFrame(array).add_prefix("x")
    assert np.shares_memory(from_frame(frame)[0], frame.to_numpy())
    frame["y"] = 1
    from_formula("y ~ x0", frame)  # Imports are not part of the cost.
    tracemalloc.start()
    x = from_formula("y ~ .", frame, contrasts=True).x
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(x, array)
    assert peak < 1.4 * array.nbytes


def test_a_sum_of_thousands_of_terms_parses():
    frame = pd.DataFrame(np.ones((2, 3001))).add_prefix("x")
    names = list(frame.columns[1:])
    assert from_formula("x0 ~ " + " + ".join(names), frame).design.names == names


def test_awkward_names_and_labels_stay_text():
    frame = {
        "y": [0, 1],
        "a b": [1.0, 2.0],
        "class": ["x)", '"'],
        "x.1": [3, 4],
        7: [5, 6],
        "T": [1, 0],
    }
    design = from_formula("y ~ . + I(class == 'x)')", frame).design
    assert design.names == ["`a b`", 'class"', "classx)", "x.1", "`7`", "T", 'I(class == "x)")TRUE']
    assert design.columns_of("a b") == [0]


def test_names_stand_for_terms_columns_or_inputs():
    design = from_formula("y ~ g * a + log(k) + I(k^2)", COLUMNS).design
    found = {name: design.columns_of(name) for name in ("g", "gu", "a", "g:a", "k", "log(k)")}
    assert found == {
        "g": [0, 1, 2],
        "gu": [1],
        "a": [3],
        "g:a": [6, 7, 8],
        "k": [4, 5],
        "log(k)": [4],
    }
    with pytest.raises(ValueError, match="exclude names 'z'"):
        design.columns_of("z", "exclude")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"g": "new"}, "in g: the level 'new' was not in the fit"),
        ({"g": None}, "column 'g' of newx has missing values"),
        ({"a": np.nan}, "column 'a' of newx has missing values"),
        ({"a": np.inf}, "a must be finite"),
        ({"a": "1.5"}, "column 'a' of newx must be numeric"),
        ({"a": [1.0, 2.0]}, "column 'a' of newx has 2 rows"),
    ],
)
def test_bad_new_data_names_the_column(change, message):
    with pytest.raises(ValueError, match=message):
        from_frame(COLUMNS)[1].transform({**COLUMNS, **change})


def test_a_missing_column_is_named(make):
    with pytest.raises(ValueError, match="newx has no column 'k', 'g', 'flag'"):
        from_frame(COLUMNS)[1].transform(make({"y": [1], "a": [2.0]}))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ log(k - 3)", r"log\(k - 3\) must be finite.*row 2"),
        ("y ~ sqrt(a)", r"sqrt\(a\) must be finite.*row 2"),
        ("y ~ I(log(a) > 0)", "must be finite.*row 2"),
        ("y ~ a + offset(1 / y)", r"offset\(1/y\) must be finite"),
        ("y ~ I(a * 1e200):I(k * 1e200)", "overflows"),
        ("y ~ COLUMNS", "data has no column 'COLUMNS'"),
        ("y ~ scale(z)", "no column 'z'"),
        ("y ~ print(a)", "'print' is not among the functions"),
        ("y ~ log(g)", r"in log\(g\): numbers are needed"),
        ("y ~ log(a, bass = 2)", "bass"),
        ("y ~ I(2)", "constant"),
        ("y ~ I(c(1, 2))", "constant"),
        ("y ~ a + 2", "constant 2"),
        ("y ~ a^0.5", r"inside I\(\)"),
        ("y ~ a + (1 | g)", r"'\|'"),
        ("y ~ a:offset(k)", "offset"),
        ("y ~ relevel(g, 'z')", "ref must be"),
        ("y ~ poly(y, 2)", "degree"),
        ("y ~ a k", "backticks"),
        ("y ~ a$b", "unexpected"),
        ("y ~ a +", "ends too early"),
        ("y ~ (a", "not valid"),
        ("y ~ log()", "not valid"),
        ("y ~ a * * k", "not valid"),
        ("", "not valid"),
        ("~ a", "needs a response"),
        ("a + k", "needs a response"),
        ("g ~ a", "needs numbers"),
        ("cbind(y, k) ~ a", "binomial"),
        pytest.param("y ~ " + "(" * 2000 + "a" + ")" * 2000, "too deeply", id="deep"),
    ],
)
def test_a_bad_formula_names_its_cause(formula, message):
    with pytest.raises(ValueError, match=message):
        from_formula(formula, COLUMNS)


def test_an_undefined_value_in_a_dropped_row_is_no_error():
    frame = {**COLUMNS, "k": [1, 2, None, 4, 5, 6]}
    assert from_formula("y ~ log(a) + k", frame).n_dropped == 1


def test_an_explosive_formula_is_refused():
    with pytest.raises(ValueError, match="limit"):
        from_formula("x0 ~ .^2", pd.DataFrame(np.ones((2, 2000))).add_prefix("x"))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([f"{k % 90 * 1.5}" for k in range(999)] + ["?"], r"numbers stored as text \(but for '\?'"),
        ([f"${k % 90},000" for k in range(1000)], "numbers stored as text"),
        ([f"user{k}" for k in range(1000)], "row identifiers"),
    ],
)
def test_numbers_and_identifiers_in_text_are_refused_unless_declared(make, cells, cause):
    frame = make({"y": [0, 1] * 500, "t": cells})
    with pytest.raises(ValueError, match=f"column 't'.*{cause}"):
        from_frame(frame)
    with pytest.raises(ValueError, match=cause):
        from_formula("y ~ .", frame)
    assert from_formula("y ~ factor(t)", frame).x.shape[1] == len(set(cells))
    assert from_frame({"t": pd.Categorical(cells)})[0].shape[1] == len(set(cells))


@pytest.mark.parametrize(
    "cells", [[datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)], [[1], [2]]]
)
def test_other_types_are_refused_by_name(make, cells):
    with pytest.raises((TypeError, ValueError), match="column 'odd'"):
        from_frame(make({"odd": cells}))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "more than one column"),
        (pd.DataFrame({"a": []}), "no rows"),
        (pl.DataFrame(), "no columns"),
        (pl.DataFrame(COLUMNS).lazy(), "collect"),
        (pd.DataFrame({"a": [1j]}), "complex"),
        (np.ones((2, 2)), "data frame"),
    ],
)
def test_bad_frames_are_refused(frame, message):
    with pytest.raises((TypeError, ValueError), match=message):
        from_frame(frame)


SAVED_FORMULA = (
    "y ~ 0 + a + ordered(g) * flag + poly(a, 2) + scale(k) + cut(a, c(-Inf, 1, Inf)) "
    "+ I(g %in% c('u', 'v')) + offset(log(k))"
)


def test_json_rebuilds_the_design_exactly():
    rows = from_formula(SAVED_FORMULA, COLUMNS, contrasts=True)
    design = Design.from_json(json.loads(json.dumps(rows.design.to_json(), allow_nan=False)))
    assert (design.names, design.intercept) == (rows.design.names, False)
    assert_array_equal(design.transform(COLUMNS).x, rows.x)
    assert_array_equal(design.transform(COLUMNS).offset, rows.offset)


def test_text_in_json_is_never_interpreted():
    rows = from_formula("y ~ log(k)", COLUMNS)
    saved = rows.design.to_json()
    saved["formula"] = saved["variables"][0]["label"] = "not ( a formula"
    assert_array_equal(Design.from_json(saved).transform(COLUMNS).x, rows.x)


@pytest.mark.parametrize(
    "change",
    [
        {"expression": ["print", "a"]},
        {"expression": ["sqrt", 1, 2]},
        {"expression": ["column", 3]},
        {"expression": {"a": 1}},
        {"expression": []},
        {"levels": ["t", "t"]},
        {"levels": None},
        {"label": 3},
    ],
)
def test_json_outside_the_closed_set_is_refused(change):
    saved = from_formula("y ~ g", COLUMNS).design.to_json()
    saved["variables"][0].update(change)
    with pytest.raises(ValueError, match="saved design is not valid"):
        Design.from_json(saved)
