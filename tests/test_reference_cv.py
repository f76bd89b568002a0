"""Cross-validation and reports against R's stored answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from scipy.stats import sem
from sklearn.metrics import roc_auc_score

import lambdapath as lp
from r_reference import case_names

TIGHT = 1e-9


def cross_validate(case):
    options = {name: value for name, value in case.cv_options.items() if name != "alignment"}
    return lp.cv_glmnet(case.x, case.y, tol=TIGHT, keep=True, **case.options, **options)


def auc_curve(case, scores):
    """The mean and the standard error of AUC over folds of equal size."""
    folds = [case.expected["foldid"] == fold for fold in np.unique(case.expected["foldid"])]
    areas = [[roc_auc_score(case.y[rows], each[rows]) for each in scores.T] for rows in folds]
    return np.mean(areas, axis=0), sem(areas)


@pytest.mark.parametrize("name", case_names("*_cv*"))
def test_curves_and_choices_agree_with_r(name, load_case):
    case = load_case(name)
    expected = case.expected
    cv = cross_validate(case)
    assert cv.measure == case.cv_options["measure"]
    assert_allclose(cv.lambdas, expected["lambda"], rtol=1e-7)
    assert_array_equal(cv.fold_id, expected["foldid"])
    if "lp_cvm" not in expected:  # Two cases show only quirks of R's.
        return
    cvm, cvsd = cv.cvm.copy(), cv.cvsd.copy()
    if name == "seed_cv_auc":
        # R ranks probabilities, so where both classes have links above 36.7 it sees ties at 1.
        # We rank the links. At those lambdas, check our curve, then apply R's rounding to it.
        is_rounded = (expit(cv.held_out[case.y == 0]) == 1).any(axis=0)
        assert not is_rounded[:60].any()
        links = cv.held_out[:, is_rounded]
        assert_allclose([cvm[is_rounded], cvsd[is_rounded]], auc_curve(case, links))
        cvm[is_rounded], cvsd[is_rounded] = auc_curve(case, expit(links))
    assert_allclose(cvm, expected["lp_cvm"], rtol=1e-5)
    assert_allclose(cvsd, expected["lp_cvsd"], rtol=1e-4)
    assert (cv.index_min, cv.index_1se) == (expected["lp_index_min"], expected["lp_index_1se"])


def test_relaxed_curves_are_close_to_r(load_case):
    """R interpolates each fold from a grid of its own, so its curves differ between entries."""
    case = load_case("titanic_cv_relax")
    relaxed = cross_validate(case).relaxed
    assert_array_equal(relaxed.gammas, case.expected["gamma"])
    assert np.median(np.abs(relaxed.cvm / case.expected["relaxed_cvm"] - 1)) < 1e-4
    assert relaxed.cvm.min() == pytest.approx(case.expected["relaxed_cvm"].min(), rel=2e-3)


@pytest.mark.parametrize("name", ["seed_binomial", "seed_class_weights", "multinomial_lasso"])
def test_reports_agree_with_r(name, load_case):
    case = load_case(name)
    expected, s = case.expected, case.expected["s"][0]
    fit = lp.glmnet(case.x, case.y, tol=TIGHT, **case.options)
    report = fit.assess(case.x, case.y, s=s, weights=case.options.get("weights"))
    both_classes = 2 if fit.family == "binomial" else 1  # R adds mse and mae over both.
    assert_allclose(report.deviance, expected["assess_deviance"], rtol=1e-5)
    assert_allclose(report.error, expected["assess_class"], rtol=1e-9)
    assert_allclose(report.mse * both_classes, expected["assess_mse"], rtol=1e-6)
    assert_allclose(report.mae * both_classes, expected["assess_mae"], rtol=1e-6)
    assert_array_equal(fit.assess(case.x, case.y, s=s).confusion, expected["confusion"].T)
    if fit.family == "binomial":
        assert_allclose(report.auc, expected["assess_auc"], rtol=1e-9)
        curve = lp.roc(case.y, fit.predict(case.x, s=s, type="response"))
        assert_allclose(np.column_stack([curve.fpr, curve.tpr])[1:], expected["roc"])
