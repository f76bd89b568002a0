"""glm beside R: the answers stored in tests/data, and those of the reference folder."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lambdapath as lp
from lambdapath.datasets import load_titanic

ANSWERS = json.loads((Path(__file__).parent / "data" / "glm_answers.json").read_text())
REFERENCE_CASES = (
    "seed_titanic",
    "seed_titanic_character",
    "seed_titanic_factor",
    "titanic_aliased",
    "titanic_interactions",
    "titanic_weights_offset",
)


@cache
def extended_titanic(library):
    """The table with the further columns of make_glm_answers.R."""
    frame = load_titanic("polars").with_columns(
        Year=1990 + pl.col("PassengerId") % 31,
        Share=pl.col("SibSp") / (pl.col("SibSp") + pl.col("Parch") + 1),
        Size=pl.col("SibSp") + pl.col("Parch") + 1,
        Fraction=(pl.col("PassengerId") % 7) / 4,
        Child=pl.col("Age") < 16,
        **{"Fare paid": pl.col("Fare")},
    )
    return frame if library == "polars" else frame.to_pandas()


def close(actual, expected, rtol=1e-6, atol=1e-9):
    assert_allclose(actual, np.array(expected, dtype=float), rtol=rtol, atol=atol)


def formula_of(case):
    return case["formula"]


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("case", ANSWERS["cases"], ids=formula_of)
def test_formula_agrees_with_r(case, library):
    data = extended_titanic(library)
    model = lp.glm(case["formula"], data, case["family"], case["weights"])
    assert model.names == case["names"]
    for member in ("coefficients", "std_errors", "deviance", "null_deviance", "aic", "df_residual"):
        close(getattr(model, member), case[member])
    close(model.p_values[~np.isnan(model.coefficients)], case["p_values"], 1e-5)
    close(model.residuals("pearson")[:3], case["pearson"])

    table = model.anova()
    assert table.terms == case["anova_terms"]
    close(table.residual_deviance, case["anova_deviance"])
    close(table.p_values, case["anova_p"], 1e-4)

    rows = ANSWERS["rows"]
    predicted = model.predict(
        data[rows] if library == "polars" else data.iloc[rows], "response", se=True
    )
    close(predicted.fit, case["response"])
    if case["response_se"]:
        close(predicted.se, case["response_se"])
    if "confint" in case:  # R interpolates a coarse profile.
        assert (2e-3 * model.std_errors > abs(model.confint() - case["confint"]).T).all()


@pytest.mark.parametrize("case", ANSWERS["firth"], ids=formula_of)
def test_firth_agrees_with_brglm2_and_logistf(case):
    data = extended_titanic("polars")
    model = lp.glm(case["formula"], data, case["family"], case["weights"], firth=True)
    for member in ("coefficients", "std_errors", "deviance"):
        close(getattr(model, member), case[member], 1e-5)
    if "confint" in case:
        close(model.confint(), case["confint"], 1e-5)
        close(model.anova().p_values[-1], case["last_p_value"], 1e-4)


def reference_frame(path, library, as_text):
    if library == "pandas":
        return pd.read_csv(path).astype(dict.fromkeys(as_text, str))
    return pl.read_csv(path, null_values="NA").cast(dict.fromkeys(as_text, pl.String))


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("name", REFERENCE_CASES)
def test_reference_case(shared, name, library):
    case = json.loads((shared / "reference" / "glm" / f"{name}.json").read_text())
    data = reference_frame(shared / "reference" / "data" / case["data"], library, case["as_text"])
    model = lp.glm(case["formula"], data, family="binomial", weights=case["weights"])
    assert model.names == case["names"]
    assert model.dropped_rows.tolist() == case["dropped_rows"]
    renamed = {"coef": "coefficients", "se": "std_errors", "z": "z_values", "p": "p_values"}
    renamed |= {"loglik": "log_likelihood", "nobs": "n_obs"}
    same = ("deviance", "null_deviance", "df_residual", "df_null", "rank", "aic", "bic")
    for key in (*renamed, *same):
        close(getattr(model, renamed.get(key, key)), case[key], atol=0)
    close(model.confint(method="wald"), case["confint_wald"])
    close(model.confint(), case["confint_profile_exact"])
    close(model.predict(data, type="response"), case["response_all_rows"])
    close(model.predict(type="response"), case["response_all_rows"])
    for kind, head in case["residuals_head"].items():
        close(model.residuals(kind)[:10], head)

    table, expected = model.anova(), case["anova"]
    assert table.terms == expected["term"]
    close(table.df, expected["df"])
    close(table.deviance, expected["deviance"])
    close(table.residual_df, expected["resid_df"])
    close(table.p_values, expected["p"], 1e-5, 0)
    for kind in ("link", "response") if "newdata" in case else ():
        fit, se = model.predict(case["newdata"], kind, se=True)
        close(fit, case["newdata_predictions"][kind])
        close(se, case["newdata_predictions"][f"{kind}_se"])
