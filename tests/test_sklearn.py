"""The estimators keep scikit-learn's contract, and agree with it and with the functions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import ElasticNet, LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import lambdapath as lp
from lambdapath.datasets import load_titanic
from lambdapath.sklearn import (
    GlmnetClassifier,
    GlmnetClassifierCV,
    GlmnetRegressor,
    GlmnetRegressorCV,
)

ESTIMATORS = [GlmnetClassifier(), GlmnetClassifierCV(), GlmnetRegressor(), GlmnetRegressorCV()]
RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 12))  # Large enough for the default tol to be that of glmnet.
TARGET = 2 * X[:, 0] - X[:, 1] + RNG.normal(size=200)
Y = np.where(TARGET > 1, "yes", "no")
WEIGHTS = RNG.uniform(0.5, 3, 200)
EXACT = {"standardize": False, "tol": 1e-9}


@estimator_checks.parametrize_with_checks(ESTIMATORS)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_feature_name_check(estimator):
    estimator_checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("y", [Y, np.digitize(TARGET, [-1, 1])], ids=["two", "three"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_same_coefficients_as_logistic_regression(y, l1_ratio):
    theirs = LogisticRegression(
        alpha=10, l1_ratio=l1_ratio, solver="saga", tol=1e-10, max_iter=10_000, random_state=0
    )
    theirs.fit(X, y, WEIGHTS)
    alpha = 10 / WEIGHTS.sum()
    ours = GlmnetClassifier(alpha=alpha, l1_ratio=l1_ratio, **EXACT).fit(X, y, WEIGHTS)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_same_coefficients_as_elastic_net_after_the_documented_conversion():
    theirs = ElasticNet(alpha=0.2, l1_ratio=0.3, tol=1e-12).fit(X, TARGET)
    alpha = 0.2 * (0.3 + 0.7 * TARGET.std())
    ours = GlmnetRegressor(alpha=alpha, l1_ratio=0.2 * 0.3 / alpha, **EXACT).fit(X, TARGET)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-7)


def test_poisson_with_exposure_matches_a_weighted_fit_of_rates():
    counts = np.random.default_rng(1).poisson(WEIGHTS * np.exp(X[:, 0] / 2))
    theirs = PoissonRegressor(alpha=0.1, solver="newton-cholesky", tol=1e-10)
    theirs.fit(X, counts / WEIGHTS, WEIGHTS)
    ours = GlmnetRegressor(family="poisson", alpha=0.1 * WEIGHTS.mean(), l1_ratio=0, **EXACT)
    ours.fit(X, counts, offset=np.log(WEIGHTS))
    assert_allclose(ours.predict(X, offset=0), theirs.predict(X), rtol=1e-6)


@pytest.mark.parametrize(
    ("parameters", "options", "s"),
    [
        ({}, {"measure": "deviance"}, "lambda_1se"),
        ({"scoring": "roc_auc", "cv": 4}, {"measure": "auc", "n_folds": 4}, "lambda_1se"),
        ({"l1_ratio": [0.2, 1], "rule": "min"}, {"alpha": [0.2, 1]}, "lambda_min"),
        ({"relax": True, "random_state": 3}, {"relax": True, "seed": 3}, "lambda_1se"),
        ({"alphas": [0.1, 0.01]}, {"lambdas": [0.1, 0.01]}, "lambda_1se"),
        ({"class_weight": "balanced"}, {"weights": lp.balanced_weights(Y)}, "lambda_1se"),
        ({"class_weight": {"yes": 3}}, {"weights": np.where(Y == "yes", 3, 1)}, "lambda_1se"),
    ],
)
def test_cv_is_cv_glmnet(parameters, options, s):
    model = GlmnetClassifierCV(**parameters).fit(X, Y)
    cv = lp.cv_glmnet(X, Y, family="binomial", **options)
    assert_array_equal(model.cv_result_.cvm, cv.cvm)
    assert_array_equal(np.append(model.intercept_, model.coef_), cv.coef(s))


@pytest.mark.parametrize("cv", [4, GroupKFold(4)])
def test_groups_stay_together(cv):
    groups = np.arange(200) % 20
    fold_id = GlmnetRegressorCV(cv=cv).fit(X, TARGET, groups=groups).cv_result_.fold_id
    assert (fold_id.reshape(10, 20) == fold_id[:20]).all()
    assert len(set(fold_id)) == 4


def test_inside_other_estimators():
    pipeline = make_pipeline(StandardScaler(), GlmnetClassifier())
    search = GridSearchCV(pipeline, {"glmnetclassifier__alpha": [10, 0.01]}, cv=3).fit(X, Y)
    assert search.best_params_ == {"glmnetclassifier__alpha": 0.01}
    selector = SelectFromModel(GlmnetClassifier(alpha=0.01)).fit(sparse.csr_array(X), Y)
    assert_array_equal(selector.get_support(), selector.estimator_.coef_[0] != 0)
    assert CalibratedClassifierCV(GlmnetClassifierCV(), cv=3).fit(X, Y).score(X, Y) > 0.8


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames_with_text_and_named_options(library):
    data = load_titanic(library)
    frame, y = data[["Sex", "Fare", "Pclass"]], data["Survived"]
    model = GlmnetClassifier(exclude=["Fare"]).fit(frame, y)
    fit = lp.glmnet(frame, y, family="binomial", lambdas=[0.01], exclude=["Fare"])
    assert model.feature_names_in_.tolist() == ["Sex", "Fare", "Pclass"]
    assert_array_equal(model.decision_function(frame), fit.predict(frame, 0.01))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (GlmnetClassifier(alpha=-1), "alpha must"),
        (GlmnetClassifier(l1_ratio=2), "l1_ratio must"),
        (GlmnetClassifierCV(scoring="f1"), "scoring.*GridSearchCV"),
        (GlmnetClassifierCV(rule="best"), "rule must"),
        (GlmnetRegressor(family="binomial"), "family must"),
    ],
)
def test_bad_parameters_are_named_in_their_own_words(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, Y)
