"""How cv_glmnet divides the rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection

import lambdapath as lp

N = 120
LAMBDAS = [0.1, 0.03]
RNG = np.random.default_rng(3)
X = RNG.normal(size=(N, 4))
Y = (X[:, 0] + RNG.logistic(size=N) > 0.8).astype(int)
ROWS = np.arange(N)


def run(y=Y, family="binomial", **options):
    return lp.cv_glmnet(X, y, family=family, lambdas=LAMBDAS, **options)


def marked(*rows):
    return np.isin(ROWS, rows).astype(int)


@pytest.mark.parametrize("n_folds", [2, 7, 10])
@pytest.mark.parametrize(("family", "y"), [("binomial", Y), ("multinomial", Y + (ROWS < 9) * 2)])
def test_folds_are_even_in_all_and_in_each_class(n_folds, family, y):
    fold_id = run(y, family, n_folds=n_folds).fold_id
    for members in [ROWS >= 0, *(y == label for label in np.unique(y))]:
        assert np.ptp(np.bincount(fold_id[members], minlength=n_folds)) <= 1


@pytest.mark.parametrize(
    "options",
    [
        {"y": marked(4, 9)},
        {"y": marked(4, 9), "family": "poisson"},
        {"y": marked(4, 9, *range(50, 80)), "weights": 1 - marked(*range(50, 80))},
        {"y": np.column_stack([np.full(N, 5), marked(4, 9)])},
        {"y": marked(4, 9), "groups": ROWS // 3},
    ],
    ids=["labels", "poisson", "weights", "counts", "groups"],
)
def test_the_only_two_events_never_share_a_fold(options):
    for seed in range(12):
        fold_id = run(n_folds=2, seed=seed, **options).fold_id
        assert fold_id[4] != fold_id[9]


def test_the_seed_alone_decides_the_folds():
    assert_array_equal(run().fold_id, run(seed=0).fold_id)
    assert_array_equal(run(seed=5).fold_id, run(np.array(["a", "b"])[Y], seed=5).fold_id)
    assert (run(seed=1).fold_id != run(seed=2).fold_id).any()


@pytest.mark.parametrize(
    "relabel",
    [
        lambda ids: ids * 10 - 20,
        lambda ids: ids / 2,
        lambda ids: [f"site {each}" for each in ids],
        lambda ids: pd.Series(ids.astype(str), dtype="category", index=ROWS[::-1]),
        lambda ids: pl.Series(ids.astype(str)),
        lambda ids: ids.astype("datetime64[D]"),
        lambda ids: ids[:, None],
    ],
)
def test_fold_labels_may_be_anything(relabel):
    assert_array_equal(run(fold_id=relabel(ROWS % 4)).cvm, run(fold_id=ROWS % 4).cvm)


def test_groups_stay_together_in_folds_of_like_size():
    groups = np.random.default_rng(0).permutation(np.arange(15).repeat(np.arange(1, 16)))
    fold_id = run(groups=groups.astype(str), n_folds=3, repeats=4).fold_id
    for ids in fold_id:
        assert len(set(zip(groups, ids, strict=True))) == 15
        assert np.ptp(np.bincount(ids)) <= 15
    assert len(np.unique(fold_id, axis=0)) == 4


def test_repeats_average_the_rounds_and_do_not_shrink_the_error():
    cv = run(repeats=5, n_folds=4, keep=True)
    rounds = [run(fold_id=ids, keep=True) for ids in cv.fold_id]
    means = np.array([each.cvm for each in rounds])
    assert cv.n_folds == 20
    assert_allclose(cv.cvm, means.mean(axis=0), rtol=1e-3)
    within = np.mean([each.cvsd**2 for each in rounds], axis=0)
    assert_allclose(cv.cvsd**2, within + means.var(axis=0) / 3, rtol=0.02)
    assert_allclose(cv.held_out, [each.held_out for each in rounds], atol=0.01)
    assert_array_equal(run(fold_id=cv.fold_id).cvsd, cv.cvsd)


@pytest.mark.parametrize(
    ("splitter", "groups"),
    [
        (model_selection.KFold(4), None),
        (model_selection.StratifiedKFold(4, shuffle=True, random_state=0), None),
        (model_selection.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0), None),
        (model_selection.GroupKFold(3), ROWS // 7),
        (model_selection.ShuffleSplit(3, train_size=0.5, test_size=0.3, random_state=0), None),
        (model_selection.TimeSeriesSplit(3, gap=5), None),
    ],
)
def test_a_splitter_trains_on_its_train_rows_and_scores_its_test_rows(splitter, groups):
    pairs = list(splitter.split(X, Y, groups))
    errors = []
    for train, test in pairs:
        fit = lp.glmnet(X[train], Y[train], family="binomial", lambdas=LAMBDAS, tol=1e-9)
        errors.append((fit.predict(X[test], type="response") - Y[test, None]) ** 2)
    cv = run(cv=splitter, groups=groups, measure="mse", tol=1e-9)
    assert_allclose(cv.cvm, np.concatenate(errors).mean(axis=0), rtol=1e-6)
    masks = ((np.isin(ROWS, train), test[::-1].tolist()) for train, test in pairs)
    assert_array_equal(run(cv=masks, measure="mse", tol=1e-9).cvm, cv.cvm)


def test_rows_that_are_never_held_out_are_marked_and_counted():
    cv = run(cv=model_selection.TimeSeriesSplit(3), keep=True)
    assert_array_equal(cv.fold_id, ROWS // 30 - 1)
    assert_array_equal(np.isnan(cv.held_out).any(axis=1), ROWS < 30)
    report = cv.assess()
    assert (report.n, report.n_missing, report.confusion.sum()) == (90, 30, 90)


def test_a_single_split_takes_its_error_from_the_rows():
    cv = run(cv=[(ROWS[:80], ROWS[80:])], measure="mse", keep=True)
    losses = (1 / (1 + np.exp(-cv.held_out[80:])) - Y[80:, None]) ** 2
    assert_allclose(cv.cvsd, losses.std(axis=0, ddof=1) / np.sqrt(40))


@pytest.mark.parametrize("argument", ["fold_id", "pairs", "splitter", "groups"])
def test_a_formula_drops_incomplete_rows_from_the_folds_too(argument):
    frame = pd.DataFrame({"y": Y, "a": X[:, 0], "b": np.where(ROWS % 7, X[:, 1], np.nan)})
    ids, is_complete = ROWS % 3, ROWS % 7 > 0
    options = {
        "fold_id": {"fold_id": ids},
        "pairs": {"cv": [(ROWS[ids != k], ROWS[ids == k]) for k in range(3)]},
        "splitter": {"cv": model_selection.PredefinedSplit(ids)},
        "groups": {"groups": ids, "n_folds": 3},
    }[argument]
    shared = {"family": "binomial", "lambdas": LAMBDAS, "tol": 1e-9}
    cv = lp.cv_glmnet("y ~ a + b", frame, **shared, **options)
    plain = lp.cv_glmnet(X[is_complete, :2], Y[is_complete], fold_id=ids[is_complete], **shared)
    assert_allclose(cv.cvm, plain.cvm, rtol=1e-7)


def test_a_training_fold_with_one_class_is_named_by_its_label():
    with pytest.raises(ValueError, match="fold 'north'"):
        run(marked(0, 3), fold_id=np.array(["north", "east", "south"])[ROWS % 3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_folds": 1}, "n_folds must be from 2"),
        ({"n_folds": N + 1}, r"number of rows \(120\)"),
        ({"n_folds": 2.5}, "n_folds must be a whole number"),
        ({"groups": ROWS % 4}, r"number of groups \(4\)"),
        ({"groups": ROWS[1:]}, "groups has 119 values, but x has 120"),
        ({"groups": [None, *ROWS[1:]]}, "groups must be finite and not missing, but row 0"),
        ({"groups": ROWS % 9, "cv": [(ROWS[:60], ROWS[60:])]}, "groups in both train and test"),
        ({"repeats": 0}, "repeats must be at least 1"),
        ({"repeats": 10**9}, "limit of 30000"),
        ({"repeats": 2, "fold_id": ROWS % 3}, "repeats draws new folds"),
        ({"seed": -1}, "seed must be"),
        ({"seed": "one"}, "seed must be"),
        ({"fold_id": ROWS[1:] % 3}, "fold_id has 119 values, but x has 120"),
        ({"fold_id": ROWS * 0}, "fold_id must name at least 2 folds"),
        ({"fold_id": np.where(ROWS == 5, np.nan, ROWS % 3)}, "fold_id must be finite.*row 5"),
        ({"fold_id": ROWS % 3, "cv": 3}, "fold_id already fixes"),
        ({"cv": "kfold"}, "cv must be a splitter"),
        ({"cv": model_selection.KFold}, "cv must be a splitter"),
        ({"cv": ROWS % 3}, "use fold_id"),
        ({"cv": []}, "cv holds no"),
        ({"cv": [(ROWS[:70], ROWS[60:])]}, "fold 0 of cv overlap: both hold row 60"),
        ({"cv": [(ROWS[:60], [])]}, "test rows of fold 0 of cv are empty"),
        ({"cv": [(ROWS[:60], [N])]}, "from 0 to 119"),
        ({"cv": [(ROWS[:60], [-1])]}, "from 0 to 119"),
        ({"cv": [(ROWS[:60], [70.5])]}, "whole numbers"),
        ({"cv": [(ROWS[:60].repeat(2), [70])]}, "more than once"),
        ({"cv": [(ROWS[:60], ROWS[60:])], "weights": ROWS < 60}, "positive weights"),
        ({"y": Y[1:]}, "y has 119"),
        ({"weights": ROWS[1:]}, "weights has 119"),
        ({"weights": ROWS - 1}, "weights"),
        ({"weights": ROWS * 0}, "weights"),
    ],
)
def test_bad_folds_are_refused_with_the_cause(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run(**options)
