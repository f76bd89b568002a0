"""glm's mathematics, checked without R, and its behaviour on awkward input."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import lambdapath as lp
from lambdapath.datasets import load_titanic

LESSON = "Survived ~ Sex + Age + Pclass"
FAMILIES = ("binomial", "poisson", "gaussian")


@pytest.fixture
def titanic():
    return load_titanic("pandas")


def simulate(family, n_rows=400):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, n_rows))
    link = 0.2 + 0.8 * a - 0.5 * b
    draws = {
        "binomial": rng.binomial(1, expit(link)),
        "poisson": rng.poisson(np.exp(link)),
        "gaussian": rng.normal(link),
    }
    return pd.DataFrame({"y": draws[family], "a": a, "b": b})


@pytest.mark.parametrize("library", ["numpy", "pandas", "polars"])
def test_titanic_lesson(library):
    data = load_titanic(library)
    model = lp.glm(LESSON, data, family="binomial")
    passenger = {"Sex": "male", "Age": 30, "Pclass": 1}
    assert_allclose(model.predict(passenger, type="response"), [0.534311], atol=1e-6)
    assert model.coef("Sexmale") == pytest.approx(-2.52213, abs=1e-5)
    report = lp.assess(data["Survived"], model.predict(data, type="response"))
    assert (round(report.accuracy, 4), round(report.base_rate, 4)) == (0.7885, 0.5938)
    assert (model.n_obs, model.n_dropped, report.n_missing) == (714, 177, 177)
    assert "177 rows dropped for missing values (Age 177)" in model.summary()
    assert "Sexmale" in repr(model)


@pytest.mark.parametrize("family", FAMILIES)
def test_weights_count_rows(family):
    data = simulate(family)
    counts = np.arange(len(data)) % 3
    repeated = lp.glm("y ~ a + b", data.loc[data.index.repeat(counts)], family)
    data.loc[counts == 0, "a"] = 1e30
    weighted = lp.glm("y ~ a + b", data, family, counts)
    assert weighted.n_obs == np.count_nonzero(counts)
    assert_allclose(weighted.coefficients, repeated.coefficients, rtol=1e-7)
    assert_allclose(weighted.deviance, repeated.deviance)
    assert_allclose(
        weighted.covariance / weighted.dispersion, repeated.covariance / repeated.dispersion, 1e-6
    )


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("scale", "shift"), [(1e-150, 0), (1e150, 0), (1, 1e8)])
def test_inference_is_free_of_units(family, scale, shift):
    data = simulate(family)
    plain = lp.glm("y ~ a + b", data, family)
    moved = lp.glm("y ~ a + b", data.assign(a=data.a * scale + shift), family)
    assert_allclose(moved.z_values[1:], plain.z_values[1:], rtol=1e-6)
    assert_allclose(moved.predict(se=True), plain.predict(se=True), atol=1e-6)
    assert_allclose(moved.confint(names="a") * scale, plain.confint(names="a"), rtol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("start", ["", "0 + one + "])
def test_raw_powers_of_a_year_are_not_aliased(family, start):
    data = simulate(family).assign(year=lambda d: np.round(2000 + 8 * d.a), one=1)
    raw = lp.glm(f"y ~ {start}year + I(year^2) + I(year^3) + b", data, family)
    centred = lp.glm("y ~ poly(year, 3) + b", data, family)
    assert raw.rank == 5
    assert_allclose(raw.z_values[3:], centred.z_values[3:], rtol=1e-5)
    assert_allclose(raw.predict(data, se=True), centred.predict(data, se=True), atol=1e-6)
    assert_allclose(
        raw.confint()[3] / raw.std_errors[3],
        centred.confint()[3] / centred.std_errors[3],
        atol=1e-4,
    )


def test_a_difference_of_timestamps_is_aliased():
    data = simulate("binomial").assign(start=lambda d: 1.7e9 + 1e6 * d.a)
    data = data.assign(end=data.start + 100 * data.b).assign(length=lambda d: d.end - d.start)
    model = lp.glm("y ~ start + end + length", data, "binomial")
    assert np.isnan(model.coefficients).tolist() == [False, False, False, True]
    assert np.isnan(model.confint()[3]).all()
    assert model.deviance == pytest.approx(lp.glm("y ~ a + b", data, "binomial").deviance)


def test_more_columns_than_rows_fits_exactly():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 10))).add_prefix("x")
    model = lp.glm("x0 ~ .", data)
    assert (model.rank, model.df_residual) == (6, 0)
    assert_allclose(model.predict(), data.x0, atol=1e-7)
    assert "4 not defined" in model.summary()


def test_a_factor_of_many_levels_gives_the_means_of_its_groups():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.arange(3000) % 150, "y": rng.poisson(4, 3000)})
    model = lp.glm("y ~ factor(g) + I(g > 70)", data, "poisson")
    assert np.flatnonzero(np.isnan(model.coefficients)).tolist() == [150]
    totals = data.groupby("g").y.transform("sum")
    fit, se = model.predict(data, se=True)
    assert_allclose(fit, np.log(totals / 20), atol=1e-7)
    assert_allclose(se, totals**-0.5, rtol=1e-6)


@pytest.mark.parametrize("misleading", [False, True])
def test_a_tall_fit_solves_its_score_equations_whatever_its_sample_says(misleading):
    rng = np.random.default_rng(0)
    x = rng.normal(size=70_000)
    y = rng.random(len(x)) < expit(x)
    if misleading:
        y[::31] = x[::31] < 0
    data = {"x": x, "y": y}
    residuals = y - lp.glm("y ~ x", data, family="binomial").predict(data, type="response")
    assert_allclose([residuals.sum(), residuals @ x], 0, atol=1e-7)


def test_a_model_with_no_coefficients_is_its_offset():
    data = simulate("binomial")
    model = lp.glm("y ~ 0 + offset(a)", data, "binomial")
    assert model.names == []
    assert_allclose(model.predict(data, se=True), [data.a, 0 * data.a])
    assert model.deviance == pytest.approx(2 * (np.logaddexp(0, data.a) - data.y * data.a).sum())


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_profile_ends_raise_the_deviance_by_the_chi_square_quantile(family):
    data = simulate(family, 40)
    model = lp.glm("y ~ a + b", data, family)
    for end in model.confint(0.99, names="a")[0]:
        held = lp.glm("y ~ b", data, family, offset=end * data.a)
        assert held.deviance - model.deviance == pytest.approx(6.634896601, abs=1e-5)


def test_odds_ratios_exponentiate(titanic):
    model = lp.glm(LESSON, titanic, "binomial")
    table = model.odds_ratios(0.9, method="wald")
    assert_allclose(np.log(table.upper / table.estimates), 1.644853627 * model.std_errors)
    assert "95 %" in repr(table)


@pytest.mark.parametrize("family", FAMILIES)
def test_comparing_two_models_equals_the_last_row_of_anova(family):
    small, large = (lp.glm(formula, simulate(family), family) for formula in ("y ~ a", "y ~ a + b"))
    expected = large.anova().p_values[-1]
    assert_allclose(
        [small.anova(large).p_values[1], large.anova(small).p_values[1]], expected, 1e-6
    )


def test_models_of_different_rows_cannot_be_compared(titanic):
    with pytest.raises(ValueError, match=r"different rows \(891 and 714\)"):
        lp.glm("Survived ~ Sex", titanic, "binomial").anova(lp.glm(LESSON, titanic, "binomial"))


@pytest.mark.parametrize(
    ("formula", "family", "term"),
    [
        ("Survived ~ Sex + factor(SibSp)", "binomial", r"factor\(SibSp\)"),
        ("Survived ~ Sex + factor(SibSp)", "poisson", r"factor\(SibSp\)"),
        ("Fare > 30 ~ Fare", "binomial", "Fare"),
    ],
)
def test_separation_names_the_term_and_firth_solves_it(titanic, formula, family, term):
    with pytest.raises(lp.SeparationError, match=f"separation by '{term}'.*firth=True.*glmnet"):
        lp.glm(formula, titanic, family)
    assert np.isfinite(lp.glm(formula, titanic, family, firth=True).std_errors).all()


@pytest.mark.parametrize("n_rows", [4, 30, 500])
def test_firth_solves_its_score_equations_under_complete_separation(n_rows):
    data = simulate("binomial", n_rows).assign(y=lambda d: d.a > d.a.median())
    model = lp.glm("y ~ a + b", data, "binomial", firth=True)
    x = np.column_stack([np.ones(n_rows), data.a, data.b])
    mean = expit(x @ model.coefficients)
    leverage = np.square(np.linalg.qr(x * np.sqrt(mean * (1 - mean))[:, None])[0]).sum(axis=1)
    assert_allclose(x.T @ (data.y - mean + leverage * (0.5 - mean)), 0, atol=1e-6)
    lower, upper = model.confint().T
    assert ((lower < model.coefficients) & (model.coefficients < upper)).all()


def test_a_response_that_the_intercept_fits_exactly():
    model = lp.glm("y ~ 1", {"y": np.zeros(24)}, "binomial", firth=True)
    assert_allclose(model.coefficients, np.log(0.5 / 24.5), rtol=1e-7)


@pytest.mark.parametrize(("response", "family"), [("cbind(s, f)", "binomial"), ("s", "poisson")])
def test_a_saturated_table_is_fitted_exactly(response, family):
    table = {"s": [3, 70, 11, 5], "f": [9, 2, 40, 5], "a": list("uuvv"), "b": list("pqpq")}
    model = lp.glm(f"{response} ~ a * b", table, family)
    assert_allclose(model.residuals("pearson"), 0, atol=1e-6)
    assert (np.diff(model.confint()) > 0).all()


def test_firth_adds_half_to_each_cell_of_a_table():
    table = {"events": [0, 7], "others": [5, 0], "g": ["a", "b"]}
    model = lp.glm("cbind(events, others) ~ 0 + g", table, "binomial", firth=True)
    assert_allclose(model.coefficients, np.log([0.5 / 5.5, 7.5 / 0.5]), rtol=1e-7)


@pytest.mark.parametrize(
    ("response", "classes"),
    [
        (pl.col("Survived") == 1, [False, True]),
        (pl.col("Survived") + 1, [1, 2]),
        (pl.col("Survived").replace_strict({0: "died", 1: "lived"}), ["died", "lived"]),
        (
            pl.col("Survived").replace_strict({0: "z", 1: "a"}).cast(pl.Enum(list("zma"))),
            ["z", "a"],
        ),
    ],
)
@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_pandas])
def test_any_two_labels_serve_as_the_response(response, classes, convert):
    data = load_titanic("polars")
    plain = lp.glm(LESSON, data, "binomial")
    model = lp.glm(LESSON, convert(data.with_columns(Survived=response)), "binomial")
    assert_allclose(model.coefficients, plain.coefficients)
    assert model.classes.tolist() == classes
    predicted = model.predict(data[:6], type="class")
    assert predicted[:5].tolist() == [classes[k] for k in (0, 1, 1, 1, 0)]
    assert pd.isna(predicted[5])
    assert model.predict(data[:1], type="class", threshold=0.05).tolist() == classes[1:]


def test_prediction_gives_one_result_for_each_row(titanic):
    model = lp.glm(LESSON, titanic, "binomial")
    assert model.predict(titanic[:0]).shape == (0,)
    for gap in ({"Sex": None}, {"Age": None}, {"Pclass": np.nan}):
        fit, se = model.predict({"Sex": "male", "Age": 30, "Pclass": 1} | gap, se=True)
        assert_array_equal([fit, se], [[np.nan], [np.nan]])


def test_an_offset_argument_is_needed_again_to_predict(titanic):
    given = lp.glm(LESSON, titanic, "binomial", offset=titanic.Fare / 100)
    written = lp.glm(LESSON + " + offset(Fare / 100)", titanic, "binomial")
    assert_allclose(given.predict(titanic, offset=titanic.Fare / 100), written.predict(titanic))
    with pytest.raises(ValueError, match="needs offset"):
        given.predict(titanic)


def test_a_result_pickles(titanic):
    model = lp.glm("Survived ~ Sex * poly(Age, 2) + I(2 * Age)", titanic, "binomial")
    copy = pickle.loads(pickle.dumps(model))
    assert_array_equal(copy.predict(titanic, se=True), model.predict(titanic, se=True))
    assert_array_equal(copy.confint(), model.confint())
    assert repr(pickle.loads(pickle.dumps(copy.anova()))) == repr(model.anova())
    assert copy.summary() == model.summary()


@pytest.mark.parametrize("formula", ["y ~ a + b", "y ~ I(a)"])
def test_later_changes_to_the_data_do_not_reach_the_model(formula):
    array = np.asfortranarray(simulate("binomial").assign(w=2.0).to_numpy())
    data = pd.DataFrame(array, columns=["y", "a", "b", "w"], copy=False)
    model = lp.glm(formula, data, "binomial", "w")
    before = model.confint()
    array[:] = 0
    assert_array_equal(model.confint(), before)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (LESSON, {"family": "logistic"}, "family must be one of"),
        (LESSON, {"family": "gaussian", "firth": True}, "firth"),
        (LESSON, {"weights": np.ones(714)}, "weights has 714 values, but data has 891 rows"),
        (LESSON, {"weights": -np.ones(891)}, "weights must be finite and not negative"),
        (LESSON, {"weights": np.full(891, np.nan)}, "weights must be finite"),
        (LESSON, {"weights": np.zeros(891)}, "weights are all 0"),
        (LESSON, {"weights": "Sex"}, "in Sex: numbers are needed"),
        (LESSON, {"offset": np.inf}, "offset must be finite"),
        ("Embarked ~ Sex", {}, "3 classes"),
        ("Fare ~ Sex", {}, r"proportions in \[0, 1\]"),
        ("Fare >= 0 ~ Sex", {}, "one class"),
        ("I(-SibSp) ~ Sex", {"family": "poisson"}, "not negative, but row 0"),
        ("cbind(SibSp, -Parch) ~ Sex", {}, "not negative"),
        ("Survived ~ factor(Fare >= 0)", {}, "only the level 'TRUE'"),
        ("Survived ~ factor(PassengerId):factor(SibSp)", {}, "limit is 5000"),
        ("Survived ~ factor(Sex, levels = c('m', 'f'))", {}, "no complete row"),
    ],
)
def test_bad_input_names_its_cause(titanic, formula, options, message):
    with pytest.raises(ValueError, match=message):
        lp.glm(formula, titanic, **{"family": "binomial"} | options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.predict(type="probability"), "type must be"),
        (lambda model: model.predict(type="class", se=True), "no standard error"),
        (lambda model: model.predict(threshold=0.2), "threshold"),
        (lambda model: model.predict(offset=1), "offset"),
        (lambda model: model.predict({"Sex": "male"}), "no column 'Age', 'Pclass'"),
        (lambda model: model.predict({"Sex": "Male", "Age": 1, "Pclass": 1}), "Sex.*'Male'"),
        (lambda model: model.confint(95), "level"),
        (lambda model: model.coef("Sex"), "no coefficient 'Sex'"),
    ],
)
def test_bad_questions_name_their_cause(titanic, call, message):
    with pytest.raises(ValueError, match=message):
        call(lp.glm(LESSON, titanic, "binomial"))
