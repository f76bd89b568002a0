"""Training on rare events, and getting the true rate back."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import lambdapath as lp

LABELS = np.random.default_rng(0).permutation(["fraud"] * 10 + ["ok"] * 200 + ["odd"] * 25)


def test_downsample_keeps_every_case_and_ratio_controls_for_each():
    rows = lp.downsample(LABELS, ratio=3)
    assert (np.diff(rows) > 0).all()
    assert [np.sum(LABELS[rows] == label) for label in ("fraud", "odd", "ok")] == [10, 25, 30]
    assert_array_equal(lp.downsample(LABELS.tolist(), ratio=3, seed=0), rows)
    assert (lp.downsample(LABELS, ratio=3, seed=1) != rows).any()
    assert len(lp.downsample(LABELS != "fraud", ratio=0.5)) == 15
    assert len(lp.downsample(LABELS, ratio=1e300)) == len(LABELS)


@pytest.mark.parametrize("prior", [None, np.arange(235) * 1e305])
def test_balanced_weights_give_each_class_the_same_total(prior):
    weights = lp.balanced_weights(LABELS, prior)
    assert_allclose([weights[label == LABELS].sum() for label in set(LABELS)], 235 / 3)
    if prior is not None:
        is_ok = LABELS == "ok"
        assert_allclose(weights[is_ok] / weights[is_ok].max(), prior[is_ok] / prior[is_ok].max())


@pytest.mark.parametrize("route", ["downsample", "weights"])
def test_either_route_predicts_the_population_rate_once_corrected(route):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(40_000, 4))
    y = rng.random(40_000) < expit(-5.2 + x[:, 0] - 0.5 * x[:, 1])
    rows = lp.downsample(y) if route == "downsample" else slice(None)
    weights = lp.balanced_weights(y) if route == "weights" else None
    cv = lp.cv_glmnet(
        x[rows], y[rows], family="binomial", weights=weights, n_lambda=15, n_folds=3, keep=True
    )
    corrected = cv.with_prevalence(y.mean())
    assert y.mean() == pytest.approx(0.01, rel=0.1)
    assert cv.predict(x, type="response").mean() > 0.1
    for s in ("lambda_min", "lambda_1se"):
        assert corrected.predict(x, s, type="response").mean() == pytest.approx(y.mean(), rel=0.15)
    shift = corrected.coef()[0] - cv.coef()[0]
    assert_allclose(corrected.held_out, cv.held_out + shift)
    assert corrected.assess().base_rate == pytest.approx(1 - y.mean())
    assert corrected.assess().auc == pytest.approx(cv.assess().auc)


def test_corrected_held_out_rows_of_several_classes_have_the_given_rates():
    x = np.random.default_rng(2).normal(size=(235, 3))
    cv = lp.cv_glmnet(x, LABELS, family="multinomial", n_lambda=3, keep=True, alpha=[0.5, 1])
    for corrected in cv.with_prevalence([0.01, 0.09, 0.9]).by_alpha.values():
        assert_allclose(corrected.assess().confusion.sum(axis=1), [2.35, 21.15, 211.5])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lp.downsample([1, 1, 1]), r"only one class \(1\)"),
        (lambda: lp.downsample([]), "no rows"),
        (lambda: lp.downsample(LABELS, ratio=0), "ratio must be"),
        (lambda: lp.downsample(LABELS, ratio=np.nan), "ratio must be"),
        (lambda: lp.downsample([0.1, 0.2, 0.7]), "must hold class labels"),
        (lambda: lp.balanced_weights([0, 1, np.nan]), "y must be finite"),
        (lambda: lp.balanced_weights(np.eye(2)), "one label for each row"),
        (lambda: lp.balanced_weights([0, 1], [1, 0]), "cannot be balanced"),
        (lambda: lp.balanced_weights([0, 1], [1]), "weights has 1 values"),
    ],
)
def test_bad_input_is_refused_with_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
