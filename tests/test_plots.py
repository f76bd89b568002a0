"""The plots draw the results' own numbers, and show users' text as it is."""

import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose, assert_array_equal

import lambdapath as lp

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 5))
Y = (X[:, 0] - X[:, 1] + RNG.logistic(size=120) > 0).astype(int)
P = 1 / (1 + np.exp(X[:, 1] - X[:, 0]))


def drawn(result, **options):
    figure = Figure(layout="constrained")
    ax = figure.subplots()
    assert result.plot(ax, **options) is ax
    FigureCanvasAgg(figure).draw()
    return ax


def curves(ax):
    return {line.get_label(): line for line in ax.lines if not line.get_label().startswith("_")}


def test_a_path_shows_each_coefficient_by_name_with_df_on_top():
    fit = lp.glmnet(X, Y, family="binomial", n_lambda=20)
    ax = drawn(fit)
    for column in range(5):
        assert_allclose(curves(ax)[f"x{column}"].get_data(), [fit.lambdas, fit.coef()[1 + column]])
    [top] = ax.child_axes
    df = dict(zip(fit.lambdas, fit.df, strict=True))
    assert [int(tick.get_text()) for tick in top.get_xticklabels()] == [
        df[at] for at in top.get_xticks()
    ]
    assert ax.xaxis_inverted()


def test_thousands_of_curves_get_ten_names_that_do_not_overlap():
    x = np.random.default_rng(1).normal(size=(120, 5000))
    ax = drawn(lp.glmnet(x, Y, family="binomial", alpha=0, n_lambda=3))
    assert len(ax.collections[0].get_segments()) == 4990
    boxes = [Text.get_window_extent(name) for name in ax.texts]
    assert len(boxes) == 10
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


@pytest.mark.parametrize("lambdas", [[0.1, 0.01, 0], [0.05], [0], [9, 8]])
def test_every_lambda_is_in_view_and_level_with_its_df(lambdas):
    cv = lp.cv_glmnet(X, Y, family="binomial", lambdas=lambdas, n_folds=3)
    for ax in (drawn(cv.fit), drawn(cv.fit, labels=0), drawn(cv)):
        high, low = ax.get_xlim()
        assert low <= min(lambdas) <= max(lambdas) <= high
        points = [(each, 0) for each in lambdas]
        below, above = (axes.transData.transform(points)[:, 0] for axes in (ax, *ax.child_axes))
        assert_allclose(above, below)


def test_a_multinomial_path_shows_norms_or_one_class():
    labels = np.array(list("abc"))[Y + (X[:, 2] > 1)]
    fit = lp.glmnet(X, labels, family="multinomial", lambdas=[0.1, 0.01])
    assert_allclose(curves(drawn(fit))["x0"].get_ydata(), np.linalg.norm(fit.coef()[:, 1], axis=0))
    assert_allclose(curves(drawn(fit, which="a"))["x0"].get_ydata(), fit.coef()[0, 1])
    with pytest.raises(ValueError, match="which must be one of the classes"):
        drawn(fit, which="z")


def test_relaxed_plots_show_the_blend_and_a_curve_for_each_gamma():
    cv = lp.cv_glmnet(X, Y, family="binomial", relax=True, n_lambda=8, n_folds=3)
    assert_allclose(curves(drawn(cv.fit, gamma=0.5))["x0"].get_ydata(), cv.fit.coef(gamma=0.5)[1])
    assert_array_equal(curves(drawn(cv))["gamma = 0.25"].get_ydata(), cv.relaxed.cvm[1])


def test_the_cv_plot_shows_error_bars_and_both_lambdas():
    cv = lp.cv_glmnet(X, Y, family="binomial", measure=["deviance", "auc"], n_lambda=12, n_folds=4)
    for measure, curve in cv.curves.items():
        ax = drawn(cv, measure=measure)
        bars = np.array(ax.collections[0].get_segments())
        assert_allclose(bars[:, :, 1].T, [curve.cvlo, curve.cvup])
        marks = [line.get_xdata()[0] for line in curves(ax).values()]
        assert marks == [cv.lambda_min, cv.lambda_1se]


def test_classifier_curves_draw_their_points():
    roc, recall, bins = lp.roc(Y, P), lp.precision_recall(Y, P), lp.calibration(Y, P)
    assert_array_equal(drawn(roc).lines[0].get_data(), [roc.fpr, roc.tpr])
    assert_array_equal(drawn(bins).lines[0].get_data(), [bins.predicted, bins.observed])
    x, height = drawn(recall).lines[0].get_path().vertices.T
    assert np.diff(x) @ height[1:] == pytest.approx(recall.pr_auc)


def test_names_with_dollars_or_a_leading_underscore_stay_text():
    frame = pd.DataFrame(X[:, :2], columns=[r"$\bad{ $", "_id"])
    ax = drawn(lp.glmnet(frame, Y, family="binomial", n_lambda=5))
    assert {name.get_text().lstrip("\u200b") for name in ax.texts} == {r"\$\bad{ \$", "_id"}
    ax = drawn(lp.roc(np.array(["$0", r"$\x $"])[Y], P), label="_mine")
    assert "_mine" in ax.get_legend().get_texts()[0].get_text()


def test_a_plot_makes_its_own_axes_if_given_none():
    pyplot.switch_backend("agg")
    first, second = lp.roc(Y, P).plot(), lp.roc(Y, P).plot()
    assert first.figure is not second.figure
    pyplot.close("all")
