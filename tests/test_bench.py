"""The benchmark's own KKT check, harness and tables. Nothing here asserts a time."""

import subprocess
import sys
from functools import partial

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import lambdapath as lp
import oracle
from bench import harness, report, workloads
from bench.__main__ import main
from bench.adapters import ADAPTERS
from bench.harness import Case
from bench.optimality import kkt_residuals
from bench.suites import SUITES, Table, versus

tiny = partial(workloads.synthetic, workloads.autoregressive, 200, 8, 4, sd=1.0)
PROBLEMS = {
    "lasso": tiny,
    "ridge": partial(tiny, alpha=0.0),
    "gaussian-enet": partial(tiny, family="gaussian", alpha=0.5),
    "poisson": partial(tiny, family="poisson"),
    "multinomial": partial(tiny, family="multinomial"),
    "grouped": partial(tiny, family="multinomial", type_multinomial="grouped"),
    "sparse": partial(workloads.synthetic, partial(workloads.zipf_words, words=5), 200, 20, 4),
    "weighted": partial(workloads.weighted, 200, 8, 4),
    "limited": partial(tiny, lower_limits=-0.1, upper_limits=0.2),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_residual_is_zero_at_the_optimum_and_the_oracles_elsewhere(name):
    x, y, options = PROBLEMS[name]()
    fit = lp.glmnet(x, y, lambdas=[0.05, 0.02], tol=1e-8, **options)
    models = fit.coef().reshape(-1, 1 + x.shape[1], 2).transpose(1, 2, 0)
    assert kkt_residuals(x, y, options, fit.lambdas, models[0], models[1:]).max() < 1e-7

    models = 0.9 * models
    found = kkt_residuals(x, y, options, fit.lambdas, models[0], models[1:])
    problem = oracle.Problem(x, y, **options)
    assert found.min() > 1e-3
    assert_allclose(found, [problem.kkt(models[:, k], fit.lambdas[k]) for k in (0, 1)], rtol=1e-6)


def test_workloads_are_seeded_and_stored_by_column():
    first, second = workloads.load("small"), workloads.load("small")
    assert_array_equal(first.x, second.x)
    assert_array_equal(first.y, second.y)
    assert first.x.flags.f_contiguous
    assert isinstance(workloads.load("poisson-sparse").x, sparse.csc_array)


def test_every_case_has_a_workload_and_an_adapter():
    tables = [table for suite in SUITES.values() for table in suite]
    for case in (case for table in tables for row in table.workloads for case in table.row(row)):
        assert case.workload in workloads.WORKLOADS
        assert case.solver in ("glmnet", "R glm") or case.task in ADAPTERS[case.solver]


def test_a_run_is_certified_and_stored_and_skips_what_is_missing(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("LAMBDAPATH_BENCH_RSCRIPT", "no-such-Rscript")
    monkeypatch.setattr(workloads, "DATA", tmp_path)
    monkeypatch.setitem(SUITES, "paths", [Table("Paths", ["small", "spam"], versus("glmnet"))])
    assert main(["paths", "--results", str(tmp_path)]) == 0

    log = capsys.readouterr().err
    assert "skipped: no-such-Rscript was not found" in log
    assert "skipped: no spam.npz" in log
    record = harness.read_results(tmp_path)[Case(workload="small").key]
    x, y, options = workloads.load("small")
    assert record["certified"]
    assert record["points"] == len(lp.glmnet(x, y, **options).lambdas)


def test_a_call_past_its_limit_is_a_lower_bound(tmp_path):
    (tmp_path / "timing").touch()
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as child:
        record = harness._watch(child, tmp_path / "timing", limit=0.1)
        child.kill()
    assert record == {"seconds": 0.1, "timed_out": True}


def test_ratios_use_the_fastest_peer_and_say_when_runs_differ(tmp_path):
    table = Table("Paths", ["a", "b"], versus("glmnet", "adelie"))
    times = {"a": [1.0, 2.0, 5.0], "b": [1.0, 9.0, 8.0]}
    results = {
        case.key: {"seconds": seconds, "run": "Monday"}
        for row in times
        for case, seconds in zip(table.row(row), times[row], strict=True)
    }
    text = report.markdown([table], results)
    assert "| a | 1.00 s | 2.00 s | 5.00 s | 2.00x |" in text
    assert "Geometric mean **4.00x** over 2 workloads, from 2.00x to 8.00x." in text
    assert "Not side by side" not in text

    results[Case("adelie", workload="b").key] |= {"timed_out": True, "run": "Tuesday"}
    text = report.markdown([table], results)
    assert "| b | 1.00 s | 9.00 s | > 8.00 s | > 8.00x |" in text
    assert "Not side by side" in text
    assert report.chart({"Speed-up": table}, results, tmp_path / "speed.png")
    assert (tmp_path / "speed.png").read_bytes().startswith(b"\x89PNG")


def test_momentum_does_not_run_away_on_rare_columns_that_share_rows():
    x, y, options = workloads.load("large-poisson-sparse")
    work = lp.glmnet(x, y, **options).work
    assert work["rescues"] == 0
    assert work["sweeps"] < 600
