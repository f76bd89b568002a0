"""Reports, curves, thresholds and rare events, against scikit-learn and brute force."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression

import lambdapath as lp
from lambdapath.datasets import load_titanic

RNG = np.random.default_rng(0)
P = RNG.beta(2, 3, 400)
Y = RNG.binomial(1, P**1.3)
W = RNG.uniform(0.1, 3, 400)
TIED = P.round(1).clip(0.05, 0.95)
FIGURES = ["deviance", "mse", "mae", "error", "auc", "pr_auc", "base_rate", "fpr", "ppv", "npv"]


def figures(report):
    return [getattr(report, name) for name in FIGURES]


@pytest.mark.parametrize("weights", [None, W])
@pytest.mark.parametrize("p", [P, TIED])
def test_the_report_agrees_with_scikit_learn(p, weights):
    report, said = lp.assess(Y, p, weights, threshold=0.4), p >= 0.4
    for value, score, predicted in [
        (report.deviance / 2, metrics.log_loss, p),
        (report.mse, metrics.brier_score_loss, p),
        (report.mae, metrics.mean_absolute_error, p),
        (report.auc, metrics.roc_auc_score, p),
        (report.pr_auc, metrics.average_precision_score, p),
        (report.error, metrics.zero_one_loss, said),
        (report.accuracy, metrics.accuracy_score, said),
        (report.base_rate, metrics.accuracy_score, said * 0),
        (report.confusion, metrics.confusion_matrix, said),
        (report.ppv, metrics.precision_score, said),
        (1 - report.fnr, metrics.recall_score, said),
    ]:
        assert_allclose(value, score(Y, predicted, sample_weight=weights), rtol=1e-12)
    assert_allclose(report.npv, metrics.precision_score(1 - Y, ~said, sample_weight=weights))
    assert_allclose(1 - report.fpr, metrics.recall_score(1 - Y, ~said, sample_weight=weights))


@given(
    st.lists(
        st.tuples(
            st.booleans(),
            st.sampled_from([0.0, -0.0, 5e-324, 0.25, 0.5, 1 - 1e-13]),
            st.integers(0, 6),
            st.sampled_from([0, 1e-12, 1, 3]),
        ),
        min_size=2,
        max_size=40,
    )
)
def test_auc_counts_every_pair_even_when_scores_differ_in_their_last_bit(rows):
    y, p, nudges, weights = map(np.array, zip(*rows, strict=True))
    assume((weights * y).any() and (weights * ~y).any())
    p = np.where(nudges > 0, p + nudges * np.spacing(p), p)
    pairs = np.outer(weights * y, weights * ~y)
    wins = (p[:, None] > p) + (p[:, None] == p) / 2
    assert lp.roc(y, p, weights).auc == pytest.approx((pairs * wins).sum() / pairs.sum(), abs=1e-12)


def test_the_titanic_model_is_judged_on_the_rows_it_can_predict():
    data = load_titanic()
    model = lp.glm("Survived ~ Sex + Age + Pclass", data, family="binomial")
    report = lp.assess(data["Survived"], model.predict(data, type="response"))
    assert (report.n, report.n_missing) == (714, 177)
    assert report.confusion.tolist() == [[356, 68], [83, 207]]
    assert_allclose([report.fpr, report.fnr, report.base_rate], [68 / 424, 83 / 290, 424 / 714])
    assert "0.7885  against a base rate of 0.5938" in str(report)


@pytest.mark.parametrize(
    "hold",
    [
        lambda p, gaps: np.where(gaps, np.nan, p),
        lambda p, gaps: np.where(gaps, None, p).tolist(),
        lambda p, gaps: np.ma.array(np.where(gaps, 7, p), mask=gaps),
        lambda p, gaps: pd.Series(p, dtype="Float64").mask(gaps),
        lambda p, gaps: pl.Series(np.where(gaps, None, p).tolist()),
        lambda p, gaps: np.where(gaps, np.nan, p)[:, None],
        lambda p, gaps: np.where(gaps, np.nan, [1 - p, p]).T,
    ],
)
def test_missing_predictions_leave_every_figure_and_are_counted(hold):
    gaps = np.arange(400) % 5 == 0
    report = lp.assess(Y, hold(P, gaps), W)
    assert (report.n, report.n_missing) == (320, 80)
    assert_allclose(figures(report), figures(lp.assess(Y[~gaps], P[~gaps], W[~gaps])))


def test_weights_act_as_repeated_rows_at_any_scale():
    counts = np.arange(400) % 4
    repeated = lp.assess(Y.repeat(counts), P.repeat(counts))
    assert_array_equal(lp.assess(Y, P, counts).confusion, repeated.confusion)
    for scale in (1e-300, 1, 1e307):
        report = lp.assess(Y, P, counts * scale)
        assert_allclose(figures(report), figures(repeated))
        assert f"against an event rate of {Y.repeat(counts).mean():.4f}" in str(report)


def test_the_event_is_the_second_label_unless_named():
    labels = np.array(["alive", "dead"])[Y]
    assert lp.assess(labels, P).event == "dead"
    assert "Event: 'dead'" in str(lp.assess(labels, P))
    expected = figures(lp.assess(1 - Y, 1 - P))
    for report in (
        lp.assess(labels, 1 - P, event="alive"),
        lp.assess(labels, np.column_stack([1 - P, P]), event="alive"),
        lp.assess(labels, pd.DataFrame({"dead": P, "alive": 1 - P}), event="alive"),
        lp.assess(labels, 1 - P, classes=["dead", "alive"]),
    ):
        assert report.event == "alive"
        assert_allclose(figures(report), expected)


def test_a_class_that_is_never_predicted_keeps_its_place_and_its_rate_is_nan():
    report = lp.assess(Y, P / 3)
    assert report.confusion.tolist() == [[400 - Y.sum(), 0], [Y.sum(), 0]]
    assert report.accuracy == report.base_rate == pytest.approx(1 - Y.mean())
    assert np.isnan(report.ppv)
    assert (report.fpr, report.fnr) == (0, 1)


def test_certainty_costs_nothing_when_right_and_infinity_when_wrong():
    assert lp.assess([0, 1], [0, 1]).deviance == 0
    assert lp.assess([0, 1, 1], [0, 1, 0]).deviance == np.inf
    assert lp.assess([0, 1, 1], [0, 1, 0], [1, 1, 0]).deviance == 0
    assert lp.assess([0, 1], [0.5, 0.5]).confusion.tolist() == [[0, 1], [0, 1]]


def test_a_fit_ranks_a_few_rows_by_links_whose_probabilities_all_round_to_one():
    x = special.logit(P)[:, None]
    fit = lp.glmnet(x, Y, family="binomial", lambdas=[0.001])
    far = np.array([[100.0], [200], [300], [400]])
    assert (fit.predict(far, 0.001, type="response") == 1).all()
    report = fit.assess(far, [0, 0, 1, 1], s=0.001)
    assert report.auc == 1
    assert report.deviance == pytest.approx(fit.predict(far[:2], 0.001).sum() / 2)


def test_poisson_deviance_is_exact_for_huge_counts():
    fit = lp.glmnet(P[:, None], np.arange(400) % 3, family="poisson", lambdas=[10.0])
    offset = np.log(1e15) + 1e-6 - fit.intercepts[0]
    report = fit.assess([[0.0]], [1e15], s=10, offset=[offset])
    assert report.deviance == pytest.approx(1e15 * 1e-12, rel=1e-5)


def test_a_report_on_several_classes_agrees_with_scikit_learn():
    rng = np.random.default_rng(1)
    link = rng.normal(size=(400, 4)) - [0, 0, 0, 1]
    y = np.array(list("abcd"))[(link + rng.gumbel(size=link.shape)).argmax(axis=1)]
    p = special.softmax(link - [0, 0, 0, 9], axis=1)
    said = np.array(list("abcd"))[p.argmax(axis=1)]
    report = lp.assess(y, p, W)
    assert_allclose(report.confusion, metrics.confusion_matrix(y, said, sample_weight=W))
    assert_allclose(report.deviance, 2 * metrics.log_loss(y, p, sample_weight=W))
    assert_allclose(report.auc, metrics.roc_auc_score(y, p, sample_weight=W, multi_class="ovr"))
    precision, recall, *_ = metrics.precision_recall_fscore_support(
        y, said, average=None, sample_weight=W, zero_division=np.nan
    )
    assert_allclose([report.ppv, 1 - report.fnr], [precision, recall])
    cells = metrics.multilabel_confusion_matrix(y, said, sample_weight=W)
    assert_allclose(report.fpr, cells[:, 0, 1] / cells[:, 0].sum(axis=1), atol=1e-12)
    assert np.isnan(report.ppv[3])
    assert report.event is None
    seen = y != "b"
    assert not lp.assess(y[seen], p[seen], classes=list("abcd")).confusion[1].any()
    with pytest.raises(ValueError, match="4 columns, but y has 3 classes"):
        lp.assess(y[seen], p[seen])


@pytest.mark.parametrize("p", [P, TIED])
def test_curves_agree_with_scikit_learn(p):
    curve = lp.roc(Y, p, W)
    expected = metrics.roc_curve(Y, p, sample_weight=W, drop_intermediate=False)
    assert_allclose([curve.fpr, curve.tpr, curve.thresholds], expected)
    curve = lp.precision_recall(Y, p, W)
    precision, recall, thresholds = metrics.precision_recall_curve(Y, p, sample_weight=W)
    assert_allclose([curve.precision, curve.recall], [precision[-2::-1], recall[-2::-1]])
    assert_array_equal(curve.thresholds, thresholds[::-1])


@pytest.mark.parametrize(("p", "strategy"), [(P, "quantile"), (P, "uniform"), (TIED, "uniform")])
def test_calibration_bins_agree_with_scikit_learn(p, strategy):
    curve = lp.calibration(Y, p, strategy=strategy)
    expected = calibration_curve(Y, p, n_bins=10, strategy=strategy)
    assert_allclose([curve.observed, curve.predicted], expected)
    assert curve.weight.sum() == 400


def test_the_calibration_line_is_a_logistic_regression_on_the_logit():
    model = LogisticRegression(alpha=0, tol=1e-12).fit(special.logit(P)[:, None], Y, W)
    curve = lp.calibration([*Y, 0, 1], [*P, 0, 1], [*W, 1, 1])
    assert_allclose([curve.intercept, curve.slope], [*model.intercept_, *model.coef_[0]], atol=1e-5)
    assert curve.n_certain == 2
    assert np.isnan(lp.calibration(Y, np.full(400, 0.3)).slope)
    assert np.isnan(lp.calibration(P > 0.5, P).slope)


@pytest.mark.parametrize("p", [P, TIED, (P > 0.5) * 1.0])
def test_no_other_threshold_does_better(p):
    def errors(threshold):
        said = p >= threshold
        return W[said & (Y == 0)].sum(), W[~said & (Y == 1)].sum()

    false, missed = np.array([errors(each) for each in [*np.unique(p), np.inf]]).T
    for cost in (1e-6, 0.2, 1, 5, 1e6):
        threshold = lp.choose_threshold(Y, p, W, false_negative_cost=cost)
        assert np.dot(errors(threshold), [1, cost]) == pytest.approx((false + cost * missed).min())
    for cap in (0, 0.1, 0.5, 1):
        report = lp.assess(Y, p, W, lp.choose_threshold(Y, p, W, max_fnr=cap))
        assert report.fnr <= cap
        assert report.confusion[0, 1] == pytest.approx(false[missed <= cap * missed[-1]].min())
        report = lp.assess(Y, p, W, lp.choose_threshold(Y, p, W, max_fpr=cap))
        assert report.fpr <= cap
        assert report.confusion[1, 0] == pytest.approx(missed[false <= cap * false[0]].min())


def test_a_cap_that_is_met_exactly_is_met():
    y, p = np.arange(200) % 2, np.linspace(0, 1, 200)
    assert lp.assess(y, p, threshold=lp.choose_threshold(y, p, max_fnr=0.29)).fnr == 0.29


@pytest.mark.parametrize(
    "judge", [lp.assess, lp.roc, lp.precision_recall, lp.calibration, lp.choose_threshold]
)
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((Y, P - 0.5), r"probability must lie in \[0, 1\]"),
        ((Y, P + np.inf), r"probability must lie in \[0, 1\]"),
        ((Y, P[1:]), "y has 400 rows, but probability has 399"),
        ((Y, P * np.nan), "missing in every row"),
        ((Y, np.column_stack([P, P])), "must sum to 1"),
        ((Y, P.astype(str)), "probability is not numeric"),
        ((Y, 0.5), "probability must have a value for each row"),
        ((Y * 0, P), "only one class"),
        ((Y, np.where(Y, np.nan, P)), r"only one class \(0\)"),
        ((Y, P, Y), r"only one class \(1\)"),
        ((np.arange(400) % 3, P), r"3 classes \(0, 1, 2\), but probability describes two"),
        ((np.where(Y, np.nan, 0), P), "y must be finite"),
        ((Y, P, -W), "weights must be finite and not negative"),
        ((Y, P, W * np.nan), "weights must be finite and not negative"),
        ((Y, P, W * 0), "weights are 0"),
        ((Y, P, W[1:]), "weights has 399"),
        (([], []), "y has no rows"),
    ],
)
def test_bad_data_are_refused_with_the_cause(judge, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        judge(*arguments)


@pytest.mark.parametrize(
    ("judge", "options", "message"),
    [
        (lp.assess, {"threshold": 50}, "threshold must lie in"),
        (lp.assess, {"threshold": np.nan}, "threshold must lie in"),
        (lp.assess, {"event": "yes"}, "event must be one of"),
        (lp.assess, {"classes": [0, 0]}, "2 distinct labels"),
        (lp.calibration, {"n_bins": 0}, "n_bins must be at least 1"),
        (lp.choose_threshold, {"max_fnr": 5}, "max_fnr must be a rate"),
        (lp.choose_threshold, {"false_positive_cost": -1}, "false_positive_cost must be positive"),
        (lp.choose_threshold, {"max_fnr": 0.1, "max_fpr": 0.1}, "by one rule"),
    ],
)
def test_bad_options_are_refused_with_the_cause(judge, options, message):
    with pytest.raises(ValueError, match=message):
        judge(Y, P, **options)
