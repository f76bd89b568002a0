"""Saved models: exact round trips, safe writes, clear refusals, and the version 1 fixture."""

import datetime
import errno
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lambdapath as lp
from lambdapath.datasets import load_titanic, titanic_matrix

VERSION_1 = Path(__file__).parent / "data" / "model-version-1.json"
X, Y, _ = titanic_matrix()
DATA = load_titanic("pandas")
SHORT = {"n_lambda": 6, "lambda_min_ratio": 0.05}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.json"


@pytest.fixture(params=["json", "pickle"])
def round_trip(request, file):
    def through_json(result):
        result.save(file)
        json.loads(file.read_text(), parse_constant=pytest.fail)  # No bare NaN or Infinity.
        return lp.load(file)

    return through_json if request.param == "json" else lambda fit: pickle.loads(pickle.dumps(fit))


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "multinomial"])
def test_a_path_comes_back_bit_for_bit(round_trip, family):
    y = Y + (X[:, 6] > 20) if family == "multinomial" else Y
    fit = lp.glmnet(X[:, :6], y, family=family, relax=True, offset=0.5, **SHORT)
    loaded = round_trip(fit)
    for s in (None, [np.inf, fit.lambdas[2:4].mean()]):
        arguments = {"newx": X[:, :6], "s": s, "type": "response", "offset": 1, "gamma": [0.3, 1]}
        assert_array_equal(loaded.predict(**arguments), fit.predict(**arguments))
    assert_array_equal(loaded.kkt, fit.kkt)
    assert (str(loaded), loaded.null_deviance) == (str(fit), fit.null_deviance)
    with pytest.raises(ValueError, match="offset is required"):
        loaded.predict(X[:, :6])


def test_a_cv_result_keeps_its_choices_design_and_prevalence(round_trip):
    cv = lp.cv_glmnet(
        "Survived ~ Sex * factor(Pclass) + poly(Age, 2) + log(Fare + 1) + offset(SibSp / 9)",
        DATA,
        family="binomial",
        measure=["auc", "class"],
        alpha=[0.5, 1],
        relax=True,
        **SHORT,
    ).with_prevalence(0.02)
    loaded = round_trip(cv)
    assert str(loaded) == str(cv)
    assert_array_equal(loaded.by_alpha[0.5].cvm, cv.by_alpha[0.5].cvm)
    assert_array_equal(loaded.predict(DATA, "lambda_min"), cv.predict(DATA, "lambda_min"))
    assert_array_equal(loaded.with_prevalence(0.3).coef(), cv.with_prevalence(0.3).coef())


def test_missing_refits_and_the_empty_model_survive(round_trip):
    cv = lp.cv_glmnet(X, X[:, 1] > 30, family="binomial", relax=True, **SHORT)
    assert np.isnan(cv.relaxed.cvm).any()
    assert_array_equal(round_trip(cv).relaxed.cvm, cv.relaxed.cvm)
    null = lp.glmnet(X, Y, lambdas=[9.0])
    assert_array_equal(round_trip(null).predict(X), null.predict(X))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([2**63, 2**63 + 1], np.uint64),
        np.array([0.1, 0.7], np.float32),
        np.array(['"0"\n', "NaN \N{SNOWMAN}"]),
        np.array(["1", "2"], object),
    ],
)
def test_labels_keep_their_type(round_trip, labels):
    loaded = round_trip(lp.glmnet(X, labels[Y], family="binomial", **SHORT))
    assert loaded.classes.dtype == labels.dtype
    assert_array_equal(loaded.classes, labels)


def test_the_file_holds_nothing_for_each_row(file):
    lp.cv_glmnet(X, Y, family="binomial", keep=True, **SHORT).save(file)
    assert file.read_text().count(",") < len(X) / 4


def test_a_failed_save_leaves_the_earlier_file_whole(file, monkeypatch):
    def disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    file.write_text("earlier")
    dates = np.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)])
    with pytest.raises(ValueError, match=r"label.*cannot be saved"):
        lp.glmnet(X, dates[Y], family="binomial", **SHORT).save(file)
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        lp.glmnet(X, Y, **SHORT).save(file)
    assert [each.read_text() for each in file.parent.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "truncated"),
        (VERSION_1.read_bytes()[:900], "truncated"),
        (pickle.dumps([1]), "not a lambdapath model"),
        (b'{"version": 1}', "not a lambdapath model"),
        (b'{"format": "lambdapath", "version": 2}', "version 2.*newer"),
        (VERSION_1.read_bytes().replace(b'"log"', b'"eval"'), "operation 'eval'"),
    ],
    ids=["empty", "truncated", "pickle", "foreign", "newer", "code"],
)
def test_other_files_are_refused(file, content, message):
    file.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        lp.load(file)


@pytest.mark.parametrize(
    ("place", "damage"),
    [
        ("path.lambdas", lambda values: values[::-1]),
        ("path.family", str.upper),
        ("path.null_above", str),
        ("path.penalised.values", lambda values: [str(value) for value in values]),
        ("path.penalised.values", lambda values: [np.nan, *values[1:]]),
        ("path.penalised.features", lambda values: [99, *values[1:]]),
        ("path.penalised.features", lambda values: [0] * len(values)),
        ("path.penalised.starts", lambda values: values[::-1]),
        ("path.penalised.intercepts", lambda values: values[1:]),
        ("cv.chosen.lambda_min", lambda value: 2 * value),
    ],
)
def test_damage_is_named(file, place, damage):
    owner = document = json.loads(VERSION_1.read_text())
    *parents, key = place.split(".")
    for parent in parents:
        owner = owner[parent]
    owner[key] = damage(owner[key])
    file.write_text(json.dumps(document))
    with pytest.raises(ValueError, match=f"damaged.*{place} must"):
        lp.load(file)


def test_version_1_files_load_and_score_as_documented():
    """The fixture must never be rewritten: it stands for the files that users have."""
    document = json.loads(VERSION_1.read_text())
    point = document["path"]["lambdas"].index(document["cv"]["chosen"]["lambda_1se"])
    models = document["path"]["penalised"]
    row = [0, 1, 30, np.log(51)]  # Sexfemale, Sexmale, Age, log(Fare + 1)
    entries = range(models["starts"][point], models["starts"][point + 1])
    link = models["intercepts"][point][0]
    link += sum(models["values"][e] * row[models["features"][e]] for e in entries)
    cv, passenger = lp.load(VERSION_1), {"Sex": "male", "Age": 30, "Fare": 50}
    assert len(entries) > 1
    assert_allclose(cv.predict(passenger), [link], rtol=1e-14)
    assert cv.predict(passenger, type="class").tolist() == ["died"]
    assert cv.fit.prevalence[1] == 0.25
