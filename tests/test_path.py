"""What a fitted path answers: coefficients, predictions, tables and corrections."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special

import lambdapath as lp
from lambdapath.datasets import load_titanic

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 4))
SIGNAL = X[:, 0] - X[:, 1] / 2
YS = {
    "gaussian": SIGNAL + RNG.normal(size=150),
    "binomial": RNG.random(150) < special.expit(SIGNAL - 1),
    "poisson": RNG.poisson(np.exp(SIGNAL / 2)),
    "multinomial": np.array(["a", "b", "c"])[np.digitize(SIGNAL + RNG.normal(size=150), [0, 1])],
}
TITANIC = load_titanic("pandas").dropna(subset="Age")
FRAME = TITANIC[["Age", "Sex", "Fare"]]
each_family = pytest.mark.parametrize("family", YS)


def path(family="binomial", **options):
    return lp.glmnet(X, YS[family], family=family, n_lambda=12, lambda_min_ratio=0.02, **options)


def titanic(x=FRAME, y=TITANIC["Survived"], **options):
    return lp.glmnet(x, y, family="binomial", lambdas=[0.05, 0.01], tol=1e-9, **options)


@each_family
def test_coef_holds_intercepts_and_beta(family):
    fit = path(family)
    beta = [each.toarray() for each in fit.beta] if family == "multinomial" else fit.beta.toarray()
    assert_array_equal(fit.coef()[..., 1:, :], beta)
    assert_array_equal(fit.coef()[..., 0, :], fit.intercepts)
    assert [len(columns) for columns in fit.nonzero()] == fit.df.tolist()
    assert fit.nonzero(fit.lambdas[1]).tolist() == [0]


@each_family
def test_s_interpolates_linearly_in_the_order_given(family):
    fit = path(family)
    s = [*RNG.uniform(fit.lambdas[-1], fit.lambdas[0], 5), fit.lambdas[-1], fit.lambdas[3], np.inf]
    expected = np.apply_along_axis(
        lambda curve: np.interp(s, fit.lambdas[::-1], curve[::-1]), -1, fit.coef()
    )
    assert_allclose(fit.coef(s), expected, atol=1e-14)
    assert_array_equal(fit.coef(s[0]), fit.coef(s)[..., 0])


def test_repeated_lambdas_interpolate():
    fit = path(lambdas=[0.1, 0.05, 0.05, 0.01])
    assert_allclose(fit.coef(0.03), fit.coef()[:, 2:].mean(axis=1))
    assert_array_equal(fit.coef(0.05), fit.coef()[:, 1])


@pytest.mark.parametrize(
    ("options", "s", "message"),
    [
        ({}, 0, "below the path.*lambdas="),
        ({"alpha": 0}, 1e6, "above the path.*lambdas="),
        ({"lambdas": [0.01]}, 0.02, "above the path.*lambdas="),
        ({}, np.nan, "s must be"),
        ({}, [], "s must be"),
        ({}, "lambda_min", "cv_glmnet"),
    ],
)
def test_s_off_the_path_is_an_error(options, s, message):
    with pytest.raises(ValueError, match=message):
        path(**options).coef(s)


@each_family
def test_predictions_follow_from_the_coefficients(family):
    offset = RNG.normal(size=(150, 3) if family == "multinomial" else 150)
    fit = path(family, offset=offset)
    link = np.einsum("ij,...jl->i...l", np.column_stack([np.ones(150), X]), fit.coef())
    link += offset[..., None]
    mean = {
        "gaussian": link,
        "binomial": 1 / (1 + np.exp(-link)),
        "poisson": np.exp(link),
        "multinomial": np.exp(link) / np.exp(link).sum(axis=1, keepdims=True),
    }[family]
    assert_allclose(fit.predict(X, offset=offset), link, atol=1e-12)
    assert_allclose(fit.predict(X, offset=offset, type="response"), mean, atol=1e-12)
    assert_allclose(fit.predict(X, fit.lambdas[4], offset=offset), link[..., 4], atol=1e-12)
    with pytest.raises(ValueError, match="offset is required"):
        fit.predict(X)
    with pytest.raises(ValueError, match="offset must be finite"):
        fit.predict(X, offset=offset * np.nan)


def test_classes_follow_the_threshold_and_a_tie_is_an_event():
    fit = path(intercept=False)
    probability = fit.predict(X, type="response")
    assert_array_equal(fit.predict(X, type="class", threshold=0.3), probability >= 0.3)
    assert fit.predict(np.zeros((1, 4)), type="class").all()
    many = path("multinomial")
    assert_array_equal(many.predict(X, type="class"), many.classes[many.predict(X).argmax(axis=1)])


def test_one_row_no_rows_and_the_null_model():
    fit = path()
    assert_allclose(fit.predict(X[0].tolist(), 0.05), fit.predict(X, 0.05)[:1])
    assert fit.predict(X[:0]).shape == (0, 12)
    null = path(lambdas=[10.0]).predict(sparse.csr_array(X), 10, type="response")
    assert_allclose(null, YS["binomial"].mean(), rtol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"newx": X[:, :3]}, "newx has 3 columns, but the fit has 4"),
        ({"newx": X * [1, 1, np.nan, 1]}, "newx must be finite.*column 2"),
        ({"type": "probability"}, "type must be one of"),
        ({"threshold": 0.2}, "threshold applies"),
        ({"threshold": 20, "type": "class"}, "threshold must be"),
        ({"gamma": 0.5}, "relax=True"),
        ({"gamma": 2}, "gamma must lie"),
        ({"offset": [1, 2]}, "offset has shape"),
    ],
)
def test_predict_names_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        path().predict(**{"newx": X, **arguments})


@each_family
def test_gamma_blends_the_path_with_its_refits(family):
    fit = path(family, relax=True, tol=1e-9)
    s = fit.lambdas[4]
    refit = fit.coef(s, gamma=0)
    if family != "multinomial":
        used = fit.nonzero(s)
        plain = lp.glmnet(X[:, used], YS[family], family=family, lambdas=[0], tol=1e-9)
        assert_allclose(refit[np.append(0, used + 1)], plain.coef(0), atol=1e-6)
    assert_allclose(fit.coef(s, gamma=0.25), 0.25 * fit.coef(s) + 0.75 * refit)
    assert_array_equal(fit.coef(gamma=[0, 0.5])[..., 1], fit.coef(gamma=0.5))
    assert_allclose(fit.predict(X, s, gamma=[1, 0])[..., 1], X @ refit.T[1:] + refit.T[0])


def test_a_refit_that_does_not_exist_is_never_passed_off_as_one():
    fit = lp.glmnet(X, X[:, 0] + X[:, 1] / 2 > 0, family="binomial", relax=True, n_lambda=20)
    assert fit.has_refit[1]
    assert not fit.has_refit[-1]
    assert_array_equal(np.isnan(fit.coef(gamma=0.5)[0]), ~fit.has_refit)
    assert_array_equal(np.isnan(fit.predict(X, gamma=0)).all(axis=0), ~fit.has_refit)
    assert "no finite solution" in str(fit)
    with pytest.raises(ValueError, match="no finite solution"):
        fit.coef(fit.lambdas[-1], gamma=0)
    with pytest.raises(ValueError, match="no finite refit"):
        fit.predict(X, gamma=0, type="class")


@pytest.mark.parametrize(
    ("family", "rate", "expected"),
    [
        ("binomial", 0.01, 0.01),
        ("multinomial", {"c": 0.7, "a": 0.1, "b": 0.2}, [0.1, 0.2, 0.7]),
    ],
)
def test_with_prevalence_moves_the_weighted_null_model_to_the_rate(family, rate, expected):
    fit = path(family, weights=np.exp(X[:, 0]), relax=True, tol=1e-9)
    before = fit.coef()
    for corrected in (fit.with_prevalence(rate), fit.with_prevalence(rate).with_prevalence(rate)):
        for gamma in (0, 1):
            null = corrected.predict(X[:1], np.inf, type="response", gamma=gamma)[0]
            assert_allclose(null, expected, rtol=1e-6)
        assert_array_equal(corrected.coef()[..., 1:, :], before[..., 1:, :])
    assert_array_equal(fit.coef(), before)


@pytest.mark.parametrize(
    ("family", "rate"),
    [("binomial", 0), ("binomial", np.nan), ("multinomial", 0.1), ("gaussian", 0.1)],
)
def test_with_prevalence_refuses(family, rate):
    with pytest.raises(ValueError, match=r"rate must|needs a binomial"):
        path(family).with_prevalence(rate)


def test_print_lists_each_point_and_a_fit_is_silent(capsys):
    fit = path()
    assert capsys.readouterr() == ("", "")
    header, *rows = (line.split() for line in str(fit).splitlines()[2:15])
    assert header == ["Df", "%Dev", "Lambda"]
    expected = np.column_stack([np.arange(12), fit.df, 100 * fit.dev_ratio, fit.lambdas])
    assert_allclose(np.array(rows, float), expected, rtol=1e-3, atol=0.005)
    assert_array_equal(path(progress=True).coef(), fit.coef())
    assert "100%" in capsys.readouterr().err


def test_coef_table_names_the_selected_columns():
    fit = titanic(exclude="Age")
    table = fit.coef_table(0.01)
    assert table.names == ["(Intercept)", *np.array(fit.feature_names)[fit.nonzero(0.01)]]
    assert_allclose(np.log(table.odds_ratios), fit.coef(0.01)[fit.coef(0.01) != 0])
    assert list(pd.DataFrame(table.to_dict())) == ["name", "coefficient", "odds_ratio"]
    assert fit.coef_table(0.01, zeros=True).names[1] == "Age"
    assert "coefficient[c]" in str(path("multinomial").coef_table(0.05))


@pytest.mark.parametrize(
    ("named", "positional"),
    [
        ({"exclude": ["Sex"]}, {"exclude": [1, 2]}),
        ({"exclude": pd.Series({"Fare": True, "Age": False})}, {"exclude": [3]}),
        ({"penalty_factor": {"Sexmale": 3, "Sex": 2}}, {"penalty_factor": [1, 2, 3, 1]}),
        ({"penalty_factor": pd.Series({"Fare": 0, "Age": 2})}, {"penalty_factor": [2, 1, 1, 0]}),
        ({"upper_limits": {"Fare": 0}}, {"upper_limits": [np.inf] * 3 + [0]}),
        ({"upper_limits": {"Sex": 0}}, {"upper_limits": [np.inf, 0, 0, np.inf]}),
    ],
)
def test_options_take_column_names(named, positional):
    assert_array_equal(titanic(**named).coef(), titanic(**positional).coef())
    assert not np.array_equal(titanic(**named).coef(), titanic().coef())


def test_errors_name_the_column():
    with pytest.raises(lp.SeparationError, match="'leak'"):
        titanic(FRAME.assign(leak=TITANIC["Survived"]), penalty_factor={"leak": 0})
    with pytest.raises(ValueError, match="exclude names 'age'"):
        titanic(exclude=["age"])
    with pytest.raises(ValueError, match="Fare"):
        titanic().predict(FRAME[["Age", "Sex"]])


def test_prediction_matches_columns_by_name():
    fit = titanic()
    x = np.column_stack([FRAME["Age"], FRAME["Sex"] != "male", FRAME["Sex"] == "male", FRAME.Fare])
    expected = x @ fit.coef(0.01)[1:] + fit.coef(0.01)[0]
    shuffled = TITANIC.iloc[:, ::-1]
    for newx in (x, shuffled, pl.from_pandas(shuffled), shuffled.to_dict("records")):
        assert_allclose(fit.predict(newx, 0.01), expected)
    for row in (shuffled.iloc[0], shuffled.iloc[0].to_dict()):
        assert_allclose(fit.predict(row, 0.01), expected[:1])


def test_a_formula_drops_incomplete_rows_with_their_weights_and_offsets():
    data = load_titanic("pandas")
    known, weights, offset = data["Age"].notna(), data["Pclass"], data["SibSp"] / 10
    formula = "Survived ~ 0 + Age + Fare + offset(Parch / 5)"
    fit = titanic(formula, data, weights=weights, offset=offset)
    x, total = TITANIC[["Age", "Fare"]].to_numpy(), (offset + data["Parch"] / 5)[known]
    plain = titanic(x, weights=weights[known], offset=total, intercept=False)
    assert (fit.n_obs, fit.n_dropped) == (714, 177)
    assert_allclose(fit.coef(), plain.coef(), atol=1e-8)
    predicted = fit.predict(data, 0.01, offset=offset)
    assert_array_equal(np.isnan(predicted), ~known)
    assert_allclose(predicted[known], plain.predict(x, 0.01, offset=total), atol=1e-6)
    with pytest.raises(ValueError, match="count twice"):
        titanic(formula, data).predict(data, offset=offset)
