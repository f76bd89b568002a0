"""A fit is a good guest: interruptible, safe in threads and forks, and free of side effects."""

import copy
import os
import pickle
import random
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lambdapath as lp
from certify import assert_identical, certified_fit
from isolation import run_apart
from problems import FAMILIES, STORAGES, per_link, plain

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's fork and /proc")

# Name: (function, family, n, p, options). Each would run far longer than the test waits.
LONG_JOBS = {
    "many lambdas": (
        "glmnet",
        "multinomial",
        30_000,
        100,
        {"lambdas": np.geomspace(0.1, 1e-4, 9000)},
    ),
    "one hard lambda": ("glmnet", "multinomial", 2500, 2500, {"lambdas": [1e-7]}),
    "many folds": ("cv_glmnet", "binomial", 3000, 1500, {"n_folds": 100}),
}


def processor_seconds_to_stop(job, n_threads):
    """Press Ctrl-C during a job. Processor time, unlike the clock, ignores a busy machine."""
    function, family, n, p, options = LONG_JOBS[job]
    x, y = plain(family, n, p)
    pressed = []

    def press(start):
        while time.process_time() < start + 0.5:
            time.sleep(0.01)
        pressed.append(time.process_time())
        signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=press, args=[time.process_time()], daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        getattr(lp, function)(x, y, family=family, tol=1e-9, n_threads=n_threads, **options)
    seconds = time.process_time() - pressed[0]
    certified_fit(*plain("binomial"), family="binomial")
    return seconds


@pytest.mark.parametrize("job", LONG_JOBS)
@pytest.mark.parametrize("n_threads", [1, 2])
def test_ctrl_c_stops_a_long_job_within_a_second(job, n_threads):
    assert run_apart(processor_seconds_to_stop, job, n_threads) < n_threads


def threaded_fit(family="binomial", n_threads=2):
    return lp.glmnet(
        *plain(family, 30_000, 80), n_lambda=15, n_threads=n_threads, **FAMILIES[family]
    )


def test_fits_in_several_python_threads_do_not_disturb_each_other():
    alone = {family: threaded_fit(family) for family in FAMILIES}
    with ThreadPoolExecutor(5) as pool:
        for family, fit in zip(
            2 * [*FAMILIES], pool.map(threaded_fit, 2 * [*FAMILIES]), strict=True
        ):
            assert_identical(fit, alone[family])


def test_many_small_fits_and_errors_share_one_x_across_threads():
    x, y = plain("binomial", 100, 30)
    alphas = np.linspace(0, 1, 40)

    def fit_after_an_error(alpha):
        with pytest.raises(ValueError, match="alpha"):
            lp.glmnet(x, y, family="binomial", alpha=alpha + 2)
        return lp.glmnet(x, y, family="binomial", alpha=alpha)

    with ThreadPoolExecutor(8) as pool:
        for alpha, fit in zip(alphas, pool.map(fit_after_an_error, alphas), strict=True):
            assert_identical(fit, fit_after_an_error(alpha))


@linux_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threaded_fit_after_fork():
    before = threaded_fit()
    assert_identical(run_apart(threaded_fit, method="fork"), before)
    assert_identical(threaded_fit(), before)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("n", "p", "density", "storage"),
    [(20_000, 50, 1, "c"), (120, 6000, 1, "c"), (900, 1500, 0.05, "csc")],
)
def test_cross_validation_is_identical_on_any_number_of_threads(family, n, p, density, storage):
    x, y = plain(family, n, p, density=density)
    options = FAMILIES[family] | {
        "n_lambda": 8,
        "lambda_min_ratio": 0.1,
        "n_folds": 4,
        "keep": True,
    }
    first, *others = (
        lp.cv_glmnet(STORAGES[storage](x), y, n_threads=t, **options) for t in (1, 2, 5)
    )
    for other in others:
        assert_identical(other.fit, first.fit)
        assert_array_equal(other.held_out, first.held_out)
        assert_array_equal(other.cvm, first.cvm)


def extra_threads(n_threads, one_processor):
    """The most threads that fits add to this process, and the number left a moment later."""
    if one_processor:
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    x, y = plain("binomial", 60_000, 100)

    def count():
        return len(os.listdir("/proc/self/task"))

    with ThreadPoolExecutor(1) as pool:
        most = before = pool.submit(count).result()
        for _ in range(3):
            running = pool.submit(lp.glmnet, x, y, family="binomial", n_threads=n_threads)
            while not running.done():
                most = max(most, count())
                time.sleep(0.001)
            running.result()
            time.sleep(0.1)
        return most - before, count() - before


@linux_only
@pytest.mark.parametrize(
    ("n_threads", "omp", "one_processor", "threaded"),
    [
        (None, "1", False, False),
        (None, None, True, False),
        (1, None, False, False),
        (None, None, False, True),
        (2, "1", False, True),
    ],
)
def test_thread_count_follows_the_environment(n_threads, omp, one_processor, threaded, monkeypatch):
    if threaded and len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two processors")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    if omp:
        monkeypatch.setenv("OMP_NUM_THREADS", omp)
    added, left = run_apart(extra_threads, n_threads, one_processor)
    assert (added > 0) == threaded
    assert left == 0


def test_far_more_threads_than_processors():
    assert_identical(threaded_fit(n_threads=1000), threaded_fit(n_threads=1))


@pytest.mark.parametrize("function", ["glmnet", "cv_glmnet"])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("storage", ["c", "fortran", "csc", "csr"])
def test_inputs_are_not_modified(function, family, storage):
    x, y = plain(family, density=0.6)
    arguments = {
        "x": STORAGES[storage](3 * x),
        "y": y.astype(float),
        "weights": np.linspace(0.5, 7, 100),
        "offset": per_link(x[:, 0] / 3, family),
        "lambdas": np.array([0.01, 0.2, 0.05]),
        "penalty_factor": np.array([2, 0, np.inf, 3, 1, 5]),
        "lower_limits": np.full(6, -0.2),
        "upper_limits": np.full(6, 0.3),
        "exclude": np.array([5, 4]),
    }
    before = copy.deepcopy(arguments)
    getattr(lp, function)(**arguments, **FAMILIES[family])
    for name, value in arguments.items():
        for part in ("data", "indices", "indptr") if hasattr(value, "indptr") else ("real",):
            assert_array_equal(getattr(value, part), getattr(before[name], part), err_msg=name)


def test_result_does_not_depend_on_its_inputs_afterwards():
    x, y = plain("gaussian")
    lambdas = np.array([0.3, 0.1])
    fit, expected = (
        lp.glmnet(x, y, lambdas=lambdas),
        lp.glmnet(x.copy(), y.copy(), lambdas=[0.3, 0.1]),
    )
    x[:] = y[:] = lambdas[:] = np.nan
    assert_identical(fit, expected)


def test_global_random_state_is_untouched_and_nothing_is_printed(capfd):
    def state():
        return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002

    x, y = plain("binomial", 20_000, 30)
    before = state()
    lp.glmnet(x, y, family="binomial", n_lambda=10)
    lp.cv_glmnet(x, y, family="binomial", n_lambda=10)
    assert state() == before
    assert capfd.readouterr() == ("", "")


def test_floating_point_mode_is_left_as_it_was():
    """A kernel that turns on flush-to-zero for speed must not leave it on."""
    threaded_fit()
    assert (np.array([1e-300]) * 1e-20).view(np.int64)[0] != 0
