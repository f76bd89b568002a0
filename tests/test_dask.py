"""Dask arrays on a real local cluster, against the same rows in memory."""

import os
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import lambdapath as lp
from certify import certify, certify_refits, problem_of
from lambdapath import _dealing, _engine
from lambdapath._dask import ChunkedProblem
from problems import FAMILIES, build, n_links, plain, random_recipe

UNEVEN = (1, 150, 0, 9, 240)
SHORT = {"n_lambda": 12, "lambda_min_ratio": 0.01}


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        LocalCluster(**settings, dashboard_address=None, worker_dashboard_address=None) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def cluster(client):
    with Client(client.cluster) as default:
        yield default


def chunked(values, chunks=UNEVEN):
    return da.from_array(values, chunks=(chunks, *values.shape[1:]))


def assert_same_path(fit, other):
    assert_allclose(fit.lambdas, other.lambdas, rtol=1e-9)
    assert_allclose(fit.coef(), other.coef(), atol=1e-5)
    assert fit.null_deviance == pytest.approx(other.null_deviance)
    assert_array_equal(fit.classes, other.classes)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("family", FAMILIES)
def test_uneven_empty_and_one_class_chunks_are_certified(cluster, family, storage):
    x, y = plain(family, 400, 8, density=0.6)
    order = np.argsort(y, kind="stable")
    x, y, rng = x[order], y[order], np.random.default_rng(0)
    weights = rng.uniform(0.5, 2, 400)
    weights[151:160] = 0  # A whole chunk.
    offset = rng.normal(0, 0.3, (400, n_links(family))).squeeze()
    options = FAMILIES[family] | {"alpha": 0.8, "upper_limits": 0.5}
    alongside = {"weights": weights, "offset": offset}
    fit = lp.glmnet(
        chunked(x).map_blocks(storage),
        chunked(y, 77),
        weights=chunked(weights),
        offset=offset,
        tol=1e-8,
        **options | SHORT,
    )
    certify(fit, problem_of(x, y, **options, **alongside), 1e-8)
    assert_same_path(fit, lp.glmnet(x, y, tol=1e-8, **options | alongside | SHORT))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8, np.int64])
def test_wide_chunks_are_screened(dtype):
    x, y = plain("binomial", 400, 1500)
    x = (3 * x).astype(dtype)
    fit = lp.glmnet(da.from_array(x, chunks=(130, 700)), y, family="binomial", n_lambda=20)
    assert fit.work["scans"] > 0
    certify(fit, problem_of(x, y, family="binomial"))


def test_columns_far_from_zero_or_constant_in_some_chunks():
    x, y = plain("binomial", 400, 5)
    x[:, 0] += 1e9
    x[:, 1] = 0.1
    x[:, 2] = np.arange(400) > 159
    x[:, 3] *= 1e200
    certify(lp.glmnet(chunked(x), y, family="binomial"), problem_of(x, y, family="binomial"))


def test_text_labels_and_counts():
    x, y = plain("multinomial", 400, 4)
    counts = np.eye(3)[y] * 2
    counts[:151] = 0
    for given in (np.array(["c", "a", "b"])[y], counts):
        options = {"family": "multinomial", "tol": 1e-8} | SHORT
        fit, local = (
            lp.glmnet(chunked(x), chunked(given), **options),
            lp.glmnet(x, given, **options),
        )
        assert_same_path(fit, local)
        assert_allclose(fit.class_shares, local.class_shares)


def test_refits_and_separation():
    x, y = plain("binomial", 400, 4)
    fit = lp.glmnet(chunked(x), y, family="binomial", relax=True, **SHORT)
    certify_refits(fit, problem_of(x, y, family="binomial"))
    x[:, 2] = (y == 1) & (np.arange(400) > 390)
    for limit in (-np.inf, -5):
        with pytest.raises(lp.SeparationError, match="column 2"):
            lp.glmnet(chunked(x), y, family="binomial", lambdas=[0], lower_limits=limit)


def test_separation_among_nearly_collinear_columns():
    x, y, options = build(random_recipe(533))
    with pytest.raises(lp.SeparationError):
        lp.glmnet(chunked(np.ascontiguousarray(x), (60, 70)), y, **options)


@pytest.mark.parametrize(
    "options",
    [{}, {"grouped": False, "repeats": 2}, {"fold_id": np.array(list("abcd") * 100)}],
    ids=["drawn", "repeated", "given"],
)
def test_cv_agrees_with_memory(cluster, options):
    x, y = plain("binomial", 400, 8)
    weights = np.random.default_rng(0).integers(0, 4, 400)
    options = options | SHORT | {"family": "binomial", "n_folds": 4, "tol": 1e-8}
    options |= {"measure": list(lp.measures("binomial")), "weights": weights}
    cv, local = lp.cv_glmnet(chunked(x), chunked(y), **options), lp.cv_glmnet(x, y, **options)
    assert_array_equal(cv.fold_id.compute(), local.fold_id)
    for name in ("deviance", "class", "mse", "mae"):
        assert_allclose(cv.curves[name].cvm, local.curves[name].cvm, rtol=1e-6)
        assert_allclose(cv.curves[name].cvsd, local.curves[name].cvsd, rtol=1e-4)
    auc = cv.curves["auc"]
    assert abs(auc.cvm - local.curves["auc"].cvm).max() <= min(auc.binning_error, 2e-3)
    assert_allclose(cv.curves["pr_auc"].cvm, local.curves["pr_auc"].cvm, atol=5e-3)
    assert_array_equal(pickle.loads(pickle.dumps(cv)).cvm, cv.cvm)


def test_alphas_and_relaxed_cv(tmp_path):
    x, y = plain("poisson", 400, 4)
    options = SHORT | {"family": "poisson", "n_folds": 3, "alpha": [1, 0.5], "relax": True}
    cv, local = (lp.cv_glmnet(each, y, tol=1e-8, **options) for each in (chunked(x), x))
    cv.save(tmp_path / "cv.json")
    for alpha, loaded in lp.load(tmp_path / "cv.json").by_alpha.items():
        assert_allclose(loaded.relaxed.cvm, local.by_alpha[alpha].relaxed.cvm, rtol=1e-6)


def test_folds_do_not_depend_on_the_chunks(monkeypatch):
    monkeypatch.setattr(_dealing, "_DECK", 37)
    x, y = plain("multinomial", 400, 2)
    options = {"family": "multinomial", "lambdas": [0.1], "seed": 5}
    expected = lp.cv_glmnet(x, y, **options).fold_id
    for chunks in (UNEVEN, 400, 33):
        assert_array_equal(lp.cv_glmnet(chunked(x, chunks), y, **options).fold_id, expected)


def passes_of(monkeypatch, before_pass=lambda count: None):
    """A list that gets the bytes sent and received in each pass."""
    traffic, answer = [], ChunkedProblem._answer

    def watched(self, requests, folds):
        before_pass(len(traffic))
        replies = answer(self, requests, folds)
        traffic.append(sum(map(len, requests + replies)))
        return replies

    monkeypatch.setattr(ChunkedProblem, "_answer", watched)
    return traffic


def test_folds_share_passes_and_traffic_does_not_grow_with_the_rows(monkeypatch):
    traffic, largest = passes_of(monkeypatch), []
    for n in (2_000, 20_000):
        x, y = plain("binomial", n, 20)
        traffic.clear()
        lp.cv_glmnet(chunked(x, n // 4), y, family="binomial")
        assert len(traffic) <= 60
        largest.append(max(traffic))
    assert largest[0] == largest[1]


def test_a_killed_worker_changes_nothing(cluster, monkeypatch):
    x, y = plain("binomial", 400, 8)
    expected = lp.glmnet(chunked(x, 50), y, family="binomial")
    before = cluster.run(os.getpid)

    def kill(count):
        if count == 6:
            cluster.cluster.workers[0].process.process._process.kill()

    traffic = passes_of(monkeypatch, kill)
    assert_array_equal(lp.glmnet(chunked(x, 50), y, family="binomial").coef(), expected.coef())
    assert len(traffic) > 6
    cluster.wait_for_workers(2)
    assert set(cluster.run(os.getpid).values()) != set(before.values())


def test_an_interrupt_ends_every_solver(monkeypatch):
    def interrupt(count):
        if count == 10:
            raise KeyboardInterrupt

    passes_of(monkeypatch, interrupt)
    x, y = plain("binomial", 400, 8)
    with pytest.raises(KeyboardInterrupt):
        lp.cv_glmnet(chunked(x), y, family="binomial")


def test_predictions_are_lazy_and_the_same(cluster):
    x, y = plain("multinomial", 400, 4)
    offset = np.random.default_rng(0).normal(size=(400, 3))
    fit = lp.glmnet(x, np.array(list("abc"))[y], family="multinomial", offset=offset, **SHORT)
    for options in ({}, {"s": 0.05, "type": "class"}, {"s": [0.05, 0.1], "type": "response"}):
        lazy = fit.predict(chunked(x), offset=offset, **options)
        expected = fit.predict(x, offset=offset, **options)
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        assert_array_equal(lazy.compute(), expected)
    with pytest.raises(ValueError, match="newx has 3 columns"):
        fit.predict(chunked(x[:, :3]), offset=offset)


def test_data_frames_keep_their_names(cluster):
    x, y = plain("binomial", 400, 3)
    frame = pd.DataFrame(x, columns=list("abc")).assign(y=np.array(["no", "yes"])[y])
    lazy = dd.from_pandas(frame, npartitions=3)
    options = {"family": "binomial", "exclude": ["b"], "tol": 1e-8} | SHORT
    fit = lp.glmnet(lazy[list("abc")], lazy["y"], **options)
    assert fit.feature_names == list("abc")
    assert_same_path(fit, lp.glmnet(frame[list("abc")], frame["y"], **options))
    assert_array_equal(fit.predict(lazy[list("ycba")]).compute(), fit.predict(x))
    with pytest.raises(TypeError, match=r"column 'y'.*numeric"):
        lp.glmnet(lazy, y)
    with pytest.raises(TypeError, match="formula"):
        lp.glmnet("y ~ a", lazy)


@pytest.mark.parametrize(
    ("argument", "value", "message"),
    [
        ("x", np.nan, "x must be finite, but column 0 is NaN in row 300"),
        ("y", np.nan, "y must be finite and not missing, but row 300"),
        ("y", 2, "y has 3 classes"),
        ("weights", -1, r"weights\[300\] is -1"),
        ("offset", np.inf, r"offset\[300\] is inf"),
    ],
)
def test_bad_values_name_their_row(cluster, argument, value, message):
    x, y = plain("binomial", 400, 3)
    data = {"x": x, "y": 1.0 * y, "weights": np.ones(400), "offset": np.zeros(400)}
    data[argument][300] = value
    with pytest.raises(ValueError, match=message):
        lp.glmnet(**{name: chunked(each) for name, each in data.items()}, family="binomial")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": True}, "keep=True"),
        ({"groups": np.arange(400) % 20}, "give fold_id"),
        ({"weights": np.ones(399)}, "weights has shape"),
        ({"weights": np.zeros(400)}, "weights are zero"),
        ({"fold_id": np.zeros(400)}, "at least 2 folds"),
        ({"fold_id": np.array(["a", "b"])[plain("binomial", 400, 3)[1]]}, "fold 'a'.*one class"),
        ({"alpha": 2}, "alpha must"),
    ],
)
def test_refusals(options, message):
    x, y = plain("binomial", 400, 3)
    with pytest.raises(ValueError, match=message):
        lp.cv_glmnet(chunked(x), y, family="binomial", **options | SHORT)


def test_a_working_set_too_large_for_the_driver_is_refused():
    x, y = plain("gaussian", 20, 4001)
    with pytest.raises(lp.InputError, match="at most 4000"):
        lp.glmnet(chunked(x, 10), y, alpha=0)


def test_a_cut_message_is_refused():
    with pytest.raises(lp.InputError, match="cut short"):
        _engine.combine(b"", b"")


def test_without_a_cluster_x_is_not_held_in_memory():
    x, y = plain("binomial", 400, 3)
    reads = []
    lazy = chunked(x, 200).map_blocks(lambda block: reads.append(1) or block, meta=x[:0])
    with dask.config.set(scheduler="synchronous"):
        fit = lp.glmnet(lazy, y, family="binomial", **SHORT)
    assert len(reads) >= 2 * fit.work["passes"]
