"""The curves and choices of cv_glmnet, against plain refits and scikit-learn's metrics."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn import metrics

import lambdapath as lp
from lambdapath import _engine, _scoring

N = 150
FOLD_ID = np.minimum(np.arange(N) % 5, 3)
FAMILIES = ["binomial", "gaussian", "poisson", "multinomial"]
SHORT = {"n_lambda": 8, "lambda_min_ratio": 0.02, "fold_id": FOLD_ID, "tol": 1e-9}


def problem(family="binomial", n=N, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 5))
    link = x[:, 0] - 0.7 * x[:, 1]
    y = {
        "binomial": (link + rng.logistic(size=n) > 0).astype(int),
        "gaussian": link + rng.normal(size=n),
        "poisson": rng.poisson(np.exp(link / 2)),
        "multinomial": (x[:, :3] + rng.gumbel(size=(n, 3))).argmax(axis=1),
    }[family]
    return x, y


def textbook(family, name, y, link, weights):
    """One measure of one model on one fold."""
    if name in ("auc", "pr_auc"):
        score = metrics.roc_auc_score if name == "auc" else metrics.average_precision_score
        return score(y, link, sample_weight=weights)
    if family == "multinomial":
        truth, mean = np.eye(3)[y], special.softmax(link, axis=1)
        losses = {
            "deviance": -2 * np.log(mean[truth == 1]),
            "class": mean.argmax(axis=1) != y,
            "mse": ((truth - mean) ** 2).sum(axis=1),
            "mae": np.abs(truth - mean).sum(axis=1),
        }
        return np.average(losses[name], weights=weights)
    mean = {"binomial": special.expit, "poisson": np.exp, "gaussian": np.asarray}[family](link)
    deviance = {
        "binomial": lambda *data, **options: 2 * metrics.log_loss(*data, **options),
        "poisson": metrics.mean_poisson_deviance,
        "gaussian": metrics.mean_squared_error,
    }[family]
    if name == "class":
        return metrics.zero_one_loss(y, mean >= 0.5, sample_weight=weights)
    score = {"mse": metrics.mean_squared_error, "mae": metrics.mean_absolute_error}
    return score.get(name, deviance)(y, mean, sample_weight=weights)


@pytest.mark.parametrize("relax", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_measure_equals_that_of_plain_fits_on_the_training_rows(family, relax):
    x, y = problem(family)
    rng = np.random.default_rng(1)
    weights = rng.uniform(0.2, 3, N)
    offset = rng.normal(0, 0.3, (N, 3) if family == "multinomial" else N)
    names, gamma = lp.measures(family), 0.25 if relax else 1.0
    options = {"family": family, "relax": relax, "tol": 1e-9}
    cv = lp.cv_glmnet(
        x, y, measure=names, weights=weights, offset=offset, keep=True, **SHORT | options
    )
    scores = np.empty((len(names), 4, len(cv.lambdas)))
    for fold in range(4):
        test, train = fold == FOLD_ID, fold != FOLD_ID
        data = {"weights": weights[train], "offset": offset[train], "lambdas": cv.lambdas}
        fit = lp.glmnet(x[train], y[train], **data, **options)
        assert_allclose(cv.held_out[test], fit.predict(x[test], offset=offset[test]), atol=1e-6)
        links = np.moveaxis(fit.predict(x[test], offset=offset[test], gamma=gamma), -1, 0)
        for row, name in enumerate(names):
            scores[row, fold] = [textbook(family, name, y[test], at, weights[test]) for at in links]
    totals = np.bincount(FOLD_ID, weights)
    for name, values in zip(names, scores, strict=True):
        curve = cv.relaxed_curves[name] if relax else cv.curves[name]
        cvm, cvsd = (curve.cvm[1], curve.cvsd[1]) if relax else (curve.cvm, curve.cvsd)
        mean = np.average(values, axis=0, weights=totals)
        spread = np.average((values - mean) ** 2, axis=0, weights=totals)
        assert_allclose(cvm, mean, rtol=1e-6)
        assert_allclose(cvsd, np.sqrt(spread / 3), atol=1e-6)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_the_size_of_the_pieces_changes_nothing(family, monkeypatch):
    x, y = problem(family)
    options = {"family": family, "measure": lp.measures(family), "grouped": False, "keep": True}
    whole = lp.cv_glmnet(x, y, **options, **SHORT)
    for name, value in [("PIECE", 20), ("BLOCK", 130), ("RANKED_AT_ONCE", 100)]:
        monkeypatch.setattr(_scoring, name, value)
    pieces = lp.cv_glmnet(x, y, **options, **SHORT)
    assert_allclose(pieces.held_out, whole.held_out, atol=1e-12)
    for name, curve in whole.curves.items():
        assert_allclose(pieces.curves[name].cvm, curve.cvm, rtol=1e-12)
        assert_allclose(pieces.curves[name].cvsd, curve.cvsd, rtol=1e-8)


def test_no_array_of_all_links_is_formed_unless_kept():
    x, y = problem(n=60_000)
    tracemalloc.start()
    cv = lp.cv_glmnet(x, y, family="binomial", measure=["deviance", "auc"], lambda_min_ratio=0.1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cv.held_out is None
    assert peak < 0.4 * len(y) * len(cv.lambdas) * 8


@pytest.mark.parametrize("measure", lp.measures("binomial"))
def test_the_choices_are_the_largest_lambdas_that_qualify(measure):
    cv = lp.cv_glmnet(*problem(), family="binomial", measure=[measure, "mae"], n_lambda=30)
    loss = np.round(-cv.cvm if "auc" in measure else cv.cvm, 12)
    assert cv.measure == measure
    assert cv.lambda_min == cv.lambdas[loss == loss.min()].max()
    assert cv.lambda_1se == cv.lambdas[loss <= loss.min() + cv.cvsd[cv.index_min]].max()


def test_methods_answer_from_the_full_fit_at_the_named_lambda():
    x, y = problem()
    cv = lp.cv_glmnet(x, np.array(["no", "yes"])[y], family="binomial", **SHORT)
    assert cv.lambda_1se > cv.lambda_min
    assert_array_equal(cv.coef(), cv.fit.coef(cv.lambda_1se))
    assert_array_equal(cv.coef("lambda.min"), cv.fit.coef(cv.lambda_min))
    assert_array_equal(cv.coef(["lambda_min", 0.05]), cv.fit.coef([cv.lambda_min, 0.05]))
    assert_array_equal(cv.nonzero(), np.flatnonzero(cv.coef()[1:]))
    assert_array_equal(cv.coef_table().coefficients, cv.coef()[cv.coef() != 0])
    is_event = cv.predict(x, "lambda_min", type="response") >= 0.3
    assert_array_equal(cv.predict(x, "lambda_min", type="class", threshold=0.3) == "yes", is_event)
    assert_array_equal(pickle.loads(pickle.dumps(cv)).predict(x), cv.predict(x))
    assert f"{cv.lambda_min:.4g}" in str(cv)
    with pytest.raises(ValueError, match='s must be "lambda_1se", "lambda_min" or a number'):
        cv.coef("best")


def test_ungrouped_error_comes_from_rows_and_is_forced_by_tiny_folds():
    x, y = problem("gaussian")
    for options in ({"grouped": False}, {"n_folds": 60}):
        cv = lp.cv_glmnet(x, y, keep=True, n_lambda=5, **options)
        losses = (cv.held_out - y[:, None]) ** 2
        assert_allclose(cv.cvm, losses.mean(axis=0))
        assert_allclose(cv.cvsd, losses.std(axis=0, ddof=1) / np.sqrt(N))


def test_alphas_share_the_folds_and_one_engine_call(monkeypatch):
    x, y = problem()
    calls, fit = [], _engine.fit
    monkeypatch.setattr(_engine, "fit", lambda *given: calls.append(given) or fit(*given))
    options = {"family": "binomial", "n_lambda": 10, "repeats": 2, "n_folds": 3, "tol": 1e-9}
    cv = lp.cv_glmnet(x, y, alpha=[0, 0.5, 1], **options)
    assert len(calls) == 1
    alone = {alpha: lp.cv_glmnet(x, y, alpha=alpha, **options) for alpha in (0, 0.5, 1)}
    for alpha, each in alone.items():
        assert_allclose(cv.by_alpha[alpha].cvm, each.cvm, rtol=1e-7)
    assert cv.alpha == min(alone, key=lambda alpha: alone[alpha].cvm.min())
    assert_allclose(cv.coef(), alone[cv.alpha].coef(), atol=1e-7)


def test_a_relaxed_result_predicts_with_its_joint_choice():
    x, y = problem()
    cv = lp.cv_glmnet(x, y, family="binomial", relax=True, keep=True, **SHORT)
    relaxed = cv.relaxed
    assert_allclose(cv.cvm, lp.cv_glmnet(x, y, family="binomial", **SHORT).cvm, rtol=1e-7)
    pairs = [(s, gamma) for gamma in relaxed.gammas for s in cv.lambdas]
    cvm, best = relaxed.cvm.ravel(), relaxed.cvm.argmin()
    for rule, bar in (("min", 1e-12), ("1se", relaxed.cvsd.ravel()[best])):
        s, gamma = max(p for p, value in zip(pairs, cvm, strict=True) if value <= cvm[best] + bar)
        assert_array_equal(cv.coef(f"lambda_{rule}"), cv.fit.coef(s, gamma=gamma))
    assert relaxed.gamma_min < 1
    assert_array_equal(cv.coef(gamma=1), cv.fit.coef(relaxed.lambda_1se))
    assert_array_equal(cv.coef(0.05), cv.fit.coef(0.05))
    assert cv.assess(s="lambda_min").deviance == pytest.approx(cvm[best])
    only = lp.cv_glmnet(x, y, family="binomial", relax=True, gamma=[0.5, 0], **SHORT).relaxed
    assert_allclose(only.cvm, relaxed.cvm[[0, 2]])


def test_a_refit_with_no_finite_solution_is_left_out_and_reported():
    x, y = problem(n=40)
    x = np.column_stack([x, np.random.default_rng(2).normal(size=(40, 25))])
    cv = lp.cv_glmnet(x, y, family="binomial", relax=True, n_folds=4, n_lambda=15, keep=True)
    is_left_out = np.isnan(cv.relaxed.cvm[0])
    assert (~cv.fit.has_refit).any()
    assert is_left_out[~cv.fit.has_refit].all()
    assert np.isfinite(cv.relaxed.cvm[-1]).all()
    assert np.isfinite([cv.relaxed.at("min"), cv.relaxed.at("1se")]).all()
    assert f"At {is_left_out.sum()} lambdas a refit has no finite solution" in str(cv)
    with pytest.raises(ValueError, match="refit"):
        cv.assess(s=cv.lambdas[is_left_out][0], gamma=0)


def test_auc_averages_the_folds_that_have_one_and_never_becomes_deviance():
    x, y = problem()
    fold_id = np.where((y == 0) & (np.arange(N) < 30), 9, FOLD_ID)
    cv = lp.cv_glmnet(x, y, family="binomial", measure=["auc", "mse"], fold_id=fold_id, keep=True)
    areas = [metrics.roc_auc_score(y[fold_id == k], cv.held_out[fold_id == k, 9]) for k in range(4)]
    assert (cv.measure, cv.n_folds, cv.curves["mse"].n_folds) == ("auc", 4, 5)
    assert cv.cvm[9] == pytest.approx(np.average(areas, weights=np.bincount(fold_id)[:4]))
    with pytest.raises(ValueError, match=r"'auc' needs both classes.*none of the 30 folds"):
        lp.cv_glmnet(x[:30], y[:30], family="binomial", measure="auc", n_folds=30, n_lambda=3)


@pytest.mark.parametrize("store", [np.array, np.asfortranarray, np.float32, sparse.csr_array])
def test_equal_rows_tie_under_auc(store):
    x, y = problem()
    x = (x > 0).astype(float)
    cv = lp.cv_glmnet(store(x), y, family="binomial", measure="auc", keep=True, **SHORT)
    links = cv.held_out[:, -1].round(10)
    areas = [metrics.roc_auc_score(y[k == FOLD_ID], links[k == FOLD_ID]) for k in range(4)]
    assert cv.cvm[-1] == pytest.approx(np.average(areas, weights=np.bincount(FOLD_ID)))


def test_a_column_constant_in_a_training_fold_is_unused_there():
    x, y = problem()
    extra = np.column_stack([x, (FOLD_ID == 0) * (2.0 * y - 1)])
    options = {"family": "binomial", "lambdas": [0.05], "fold_id": FOLD_ID, "tol": 1e-9}
    links = [lp.cv_glmnet(each, y, keep=True, **options).held_out for each in (x, extra)]
    assert_allclose(links[0][FOLD_ID == 0], links[1][FOLD_ID == 0], atol=1e-7)


def test_a_fold_of_no_weight_counts_for_nothing_whatever_it_holds():
    x, y = problem("poisson")
    used = FOLD_ID != 1
    x[~used] = 1e30
    cv = lp.cv_glmnet(x, y, family="poisson", weights=used * 1e307, **SHORT)
    plain = lp.cv_glmnet(x[used], y[used], family="poisson", **SHORT | {"fold_id": FOLD_ID[used]})
    assert cv.n_folds == 3
    assert_allclose([cv.cvm, cv.cvsd], [plain.cvm, plain.cvsd], rtol=1e-6)


def test_counts_score_as_their_expanded_rows():
    x, _ = problem()
    events = np.random.default_rng(4).binomial(3, special.expit(x[:, 0]))
    options = {"family": "binomial", "measure": ["auc", "pr_auc", "class"]} | SHORT
    counted = lp.cv_glmnet(x, np.column_stack([3 - events, events]), **options)
    labels = (np.arange(3) < events[:, None]).ravel()
    expanded = lp.cv_glmnet(x.repeat(3, axis=0), labels, **options | {"fold_id": FOLD_ID.repeat(3)})
    for name, curve in expanded.curves.items():
        assert_allclose(counted.curves[name].cvm, curve.cvm)


def test_a_confidently_wrong_prediction_costs_its_exact_deviance():
    x, y = problem()
    x[0, 0], y[0] = 5000, 0
    cv = lp.cv_glmnet(x, y, family="binomial", lambdas=[0.01], fold_id=FOLD_ID, keep=True)
    link = cv.held_out[:, 0]
    assert link[0] > 1000
    assert cv.cvm[0] == pytest.approx(2 * np.logaddexp(0, np.where(y, -link, link)).mean())


def test_a_model_whose_loss_overflows_is_not_chosen():
    x, y = problem("poisson")
    x[0, 0] = 1e6
    cv = lp.cv_glmnet(x, y, family="poisson", lambdas=[9, 0.01], fold_id=FOLD_ID)
    assert (cv.cvm[1], cv.index_min, cv.index_1se) == (np.inf, 0, 0)
    with pytest.raises(ValueError, match="not finite at any lambda"):
        lp.cv_glmnet(x, y, family="poisson", lambdas=[0.01], fold_id=FOLD_ID)


@pytest.mark.parametrize("grouped", [True, False])
@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_the_units_of_y_do_not_change_the_choice(scale, grouped):
    x, y = problem("gaussian")
    cv, scaled = (lp.cv_glmnet(x, y * unit, grouped=grouped, **SHORT) for unit in (1, scale))
    assert_allclose(scaled.cvsd / scale**2, cv.cvsd, rtol=1e-6)
    assert (scaled.index_min, scaled.index_1se) == (cv.index_min, cv.index_1se)


def test_the_held_out_report_pools_auc_beside_the_fold_average():
    x, y = problem()
    cv = lp.cv_glmnet(x, y, family="binomial", measure=["deviance", "auc"], keep=True, **SHORT)
    report = cv.assess()
    assert report.deviance == pytest.approx(cv.cvm[cv.index_1se])
    assert report.auc == pytest.approx(metrics.roc_auc_score(y, cv.held_out[:, cv.index_1se]))
    assert report.fold_auc == pytest.approx(cv.curves["auc"].cvm[cv.index_1se])
    assert f"the average over folds is {report.fold_auc:.4f}" in str(report)
    assert cv.assess(x, y).auc == pytest.approx(metrics.roc_auc_score(y, cv.predict(x)))
    with pytest.raises(ValueError, match="keep=True"):
        lp.cv_glmnet(x, y, family="binomial", **SHORT).assess()


@pytest.mark.parametrize("family", FAMILIES)
def test_the_held_out_report_counts_a_repeated_row_once(family):
    cv = lp.cv_glmnet(*problem(family), family=family, repeats=3, n_lambda=5, keep=True)
    report = cv.assess(s="lambda_min")
    assert (report.n, report.n_missing) == (N, 0)
    assert report.deviance == pytest.approx(cv.cvm.min())


def test_measures_say_which_are_proper():
    assert lp.measures("binomial")[:5] == ("deviance", "class", "auc", "mse", "mae")
    guide = lp.measures("binomial", describe=True)
    assert [name for name, each in guide.items() if each.proper] == ["deviance", "mse"]
    assert "auc: AUC; higher is better; not a proper scoring rule" in str(guide)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "auc", "family": "gaussian"}, "measure for the gaussian family must be one"),
        ({"measure": ["mse", "accuracy"]}, "not 'accuracy'"),
        ({"measure": []}, "measure is an empty list"),
        ({"alpha": []}, "alpha must be a number or a list"),
        ({"alpha": [0.5, 2]}, "alpha"),
        ({"gamma": 0.5}, "needs relax=True"),
        ({"gamma": [0, np.nan], "relax": True}, "gamma must lie in"),
        ({"keep": "no"}, "keep must be True or False"),
        ({"nfolds": 5}, "nfolds"),
    ],
)
def test_bad_options_are_refused_with_the_cause(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        lp.cv_glmnet(*problem(), **{"family": "binomial"} | options)
