"""How each Python solver is called: ADAPTERS[solver][task](job) gives (call, describe).

Only `call()` is timed. `describe(result)` gives what the record keeps. Imports are local, since
each solver runs alone and perhaps in its own environment.
"""

import ctypes
import os
import subprocess
import sys
from functools import partial
from importlib.metadata import version
from itertools import cycle
from pathlib import Path

import numpy as np
from scipy import sparse, special

from bench.optimality import moments
from bench.workloads import ROOT, Unavailable

COLD_LAMBDA_RATIO = 0.02
N_FOLDS = 5
CHUNKS_PER_WORKER = 2


def _path(lambdas, intercepts, beta):
    """Describe a path whose beta is (p, L), or a list of those for several classes."""
    parts = map(sparse.coo_array, beta if isinstance(beta, list) else [beta])
    triplets = [{"values": part.data, "rows": part.row, "points": part.col} for part in parts]
    return {"lambdas": lambdas, "intercepts": intercepts, "beta": triplets}


def _versions(package):
    return {"version": f"{package} {version(package)}"}


def _nothing(result):
    return {}


def _peer_options(job, supported):
    options = {name: value for name, value in job.options.items() if name != "tol"}
    if unsupported := options.keys() - {"family", "alpha", *supported}:
        raise Unavailable(f"has no {', '.join(sorted(unsupported))}")
    return options


def _glmnet_lambdas(job):
    if not job.lambdas:
        raise Unavailable("needs the lambdas of glmnet or lambdapath")
    return np.array(job.lambdas)


def _scaled(job):
    """Return row-major x with unit variances, the standard deviations, and the largest lambda.

    scikit-learn does not standardise, so it is given this x and is not charged for it.
    """
    n = len(job.y)
    sd = moments(job.x, np.full(n, 1 / n))[1]
    sd[sd == 0] = 1
    x = job.x @ sparse.diags(1 / sd)
    x = sparse.csr_matrix(x) if sparse.issparse(x) else np.ascontiguousarray(x)
    return x, sd, np.abs((job.y - job.y.mean()) @ x).max() / n


def _grid_and_folds(job):
    from sklearn.model_selection import StratifiedKFold

    x, _, lambda_max = _scaled(job)
    folds = list(StratifiedKFold(N_FOLDS, shuffle=True, random_state=0).split(x, job.y))
    return x, lambda_max * np.geomspace(1, 1e-3, 50), folds


def _frame(job):
    import pandas as pd

    return pd.DataFrame(job.x).add_prefix("x").assign(y=job.y)


def _on_cluster(job, *arrays):
    """Start a cluster on this machine, and deal the arrays' rows to its workers in turn."""
    import dask.array as da
    from distributed import Client, wait

    job.client = client = Client(
        n_workers=job.threads,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        memory_limit=0,
    )
    workers = cycle(list(client.nthreads()))

    def spread(array):
        blocks = np.array_split(array, CHUNKS_PER_WORKER * job.threads)
        sent = [client.scatter(block, workers=[next(workers)], hash=False) for block in blocks]
        held = client.map(np.array, sent)  # Aligned in memory, as if the worker had read them.
        wait(held)
        return da.concatenate(
            [
                da.from_delayed(each, block.shape, block.dtype)
                for each, block in zip(held, blocks, strict=True)
            ]
        )

    return [spread(array) for array in arrays]


def _probability(job):
    return special.expit(job.x[:, 0] + 2 * job.y - 1)


# lambdapath


def _our_rows(job):
    """Return x, y, and a record in which a Dask fit counts its passes."""
    if job.layout != "dask":
        return job.x, job.y, {}
    from lambdapath._dask.problem import ChunkedProblem

    record, solve, answer = {}, ChunkedProblem.solve, ChunkedProblem._answer

    def restart(*arguments):
        record["rounds"] = 0
        return solve(*arguments)

    def count(*arguments):
        record["rounds"] += 1
        return answer(*arguments)

    ChunkedProblem.solve, ChunkedProblem._answer = restart, count
    return *_on_cluster(job, job.x, job.y), record


def our_path(job, **options):
    import lambdapath as lp
    from lambdapath import _engine

    x, y, counts = _our_rows(job)

    def describe(fit):
        name = f"lambdapath ({_engine.instruction_set()} engine)"
        return (
            _path(fit.lambdas, fit.intercepts, fit.beta)
            | counts
            | {"work": fit.work, "version": name}
        )

    options |= job.options
    return partial(lp.glmnet, x, y, n_threads=job.threads, **options), describe


def our_cv(job, measure):
    """With no `measure`, take all that the family has."""
    import lambdapath as lp

    x, y, counts = _our_rows(job)

    def describe(cv):
        return counts | {"lambda_min": cv.lambda_min, "work": cv.fit.work}

    options = job.options | {
        "measure": measure or lp.measures(job.options["family"]),
        "n_threads": job.threads,
    }
    return partial(lp.cv_glmnet, x, y, **options), describe


def our_cold_fit(job):
    return our_path(job, lambdas=[COLD_LAMBDA_RATIO * _scaled(job)[2]])


def our_fitted_call(job):
    fit = our_path(job)[0]()
    middle = len(fit.lambdas) // 2
    s = float(fit.lambdas[middle - 1 : middle + 1].mean())
    calls = {
        "coef": partial(fit.coef, s=s),
        "predict": partial(fit.predict, job.x, type="response"),
        "predict-row": partial(fit.predict, job.x[:1].copy(), s=s, type="response"),
    }
    return calls[job.task], _nothing


def our_grid_cv(job):
    import lambdapath as lp

    x, lambdas, folds = _grid_and_folds(job)
    options = {"family": "binomial", "lambdas": lambdas, "cv": folds, "n_threads": job.threads}
    return partial(lp.cv_glmnet, x, job.y, **options), lambda cv: {"lambda_min": cv.lambda_min}


def our_assess(job):
    import lambdapath as lp

    return partial(lp.assess, job.y, _probability(job)), lambda report: {"auc": report.auc}


def our_glm(job):
    import lambdapath as lp

    call = partial(lp.glm, "y ~ .", _frame(job), family="binomial")
    return call, lambda model: {"deviance": model.deviance}


def estimator_cold_fit(job):
    from lambdapath.sklearn import GlmnetClassifier

    model = GlmnetClassifier(alpha=COLD_LAMBDA_RATIO * _scaled(job)[2], n_jobs=job.threads)
    return partial(model.fit, job.x, job.y), _nothing


def estimator_grid_cv(job):
    from lambdapath.sklearn import GlmnetClassifierCV

    x, lambdas, folds = _grid_and_folds(job)
    model = GlmnetClassifierCV(alphas=lambdas, cv=folds, n_jobs=job.threads)
    return partial(model.fit, x, job.y), lambda model: {"lambda_min": model.alpha_}


def cpp_path(job):
    file = Path(os.environ.get("LAMBDAPATH_BENCH_CPP", ROOT / "build/bench-cpp/libfit_binomial.so"))
    if not file.exists():
        raise Unavailable("the C++ caller is not built: run `make bench-cpp`")
    fit = ctypes.CDLL(str(file)).fit_binomial
    fit.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64]
    call = partial(fit, job.x.ctypes.data, job.y.ctypes.data, *job.x.shape)
    return call, lambda points: {"points": points}


def importing(job, modules):
    return partial(
        subprocess.run, [sys.executable, "-c", f"import {modules}"], check=True
    ), _nothing


# Peers


def adelie_path(job):
    import adelie

    options = _peer_options(job, ["weights", "offset"])
    family = getattr(adelie.glm, options["family"])
    lambdas = _glmnet_lambdas(job)
    weights = options.get("weights", np.ones(len(job.y)))
    weights = weights / weights.sum()
    x = sparse.csc_matrix(job.x) if sparse.issparse(job.x) else job.x

    def call():
        mean, sd = moments(job.x, weights)
        sd[sd == 0] = 1
        matrix = adelie.matrix.sparse(x) if sparse.issparse(x) else adelie.matrix.dense(x)
        state = adelie.grpnet(
            adelie.matrix.standardize(matrix, centers=mean, scales=sd),
            family(job.y, weights=weights),
            alpha=options.get("alpha", 1.0),
            offsets=options.get("offset"),
            lmda_path=lambdas,
            early_exit=False,
            progress_bar=False,
        )
        return state, mean, sd

    def describe(result):
        state, mean, sd = result
        beta = state.betas @ sparse.diags(1 / sd)
        return _path(state.lmdas, state.intercepts - beta @ mean, beta.T) | _versions("adelie")

    return call, describe


def glmnet_rs_path(job):
    import glmnetrs

    options = _peer_options(job, ["weights", "penalty_factor", "lower_limits", "upper_limits"])
    if sparse.issparse(job.x) and options["family"] != "gaussian":
        raise Unavailable("takes sparse x only for gaussian")
    call = partial(glmnetrs.glmnet, job.x, job.y, **options)
    return call, lambda fit: _path(fit.lambda_, fit.a0, fit.beta) | _versions("glmnet-rs")


def pybiglasso_path(job):
    import pybiglasso

    options = _peer_options(job, [])
    if sparse.issparse(job.x) or options["family"] != "binomial" or options.get("alpha") == 0:
        raise Unavailable("fits only the binomial lasso and elastic net, on dense x")
    options |= {"lambdas": _glmnet_lambdas(job), "n_threads": 1}
    call = partial(pybiglasso.biglasso, job.x, job.y, **options)
    return call, lambda fit: _path(fit.lambdas, fit.intercept, fit.coef) | _versions("pybiglasso")


def sklearn_cold_fit(job):
    from sklearn.linear_model import LogisticRegression

    x, sd, lambda_max = _scaled(job)
    penalty = COLD_LAMBDA_RATIO * lambda_max
    model = LogisticRegression(
        alpha=len(job.y) * penalty, l1_ratio=1, solver=job.solver, random_state=0
    )

    def describe(model):
        return _path([penalty], model.intercept_, (model.coef_ / sd).T) | _versions("scikit-learn")

    return partial(model.fit, x, job.y), describe


def dask_glm_cold_fit(job):
    from dask_glm import algorithms

    x, sd, lambda_max = _scaled(job)
    penalty = COLD_LAMBDA_RATIO * lambda_max
    arrays = _on_cluster(job, np.column_stack([np.ones(len(x)), x]), job.y)
    solve = getattr(algorithms, job.solver.split()[1])

    def describe(b):
        return _path([penalty], b[:1], (b[1:] / sd)[:, None]) | _versions("dask-glm")

    return partial(solve, *arrays, regularizer="l1", lamduh=len(x) * penalty), describe


def sklearn_grid_cv(job):
    from sklearn.linear_model import LogisticRegressionCV

    x, lambdas, folds = _grid_and_folds(job)
    n_train = len(folds[0][0])
    model = LogisticRegressionCV(
        alphas=n_train * lambdas,
        l1_ratios=[1],
        cv=folds,
        scoring="neg_log_loss",
        solver=job.solver,
        random_state=0,
    )
    return partial(model.fit, x, job.y), lambda model: {"lambda_min": model.alpha_ / n_train}


def sklearn_assess(job):
    from sklearn import metrics

    y, probability = job.y, _probability(job)

    def call():
        metrics.log_loss(y, probability)
        metrics.brier_score_loss(y, probability)
        metrics.mean_absolute_error(y, probability)
        metrics.average_precision_score(y, probability)
        metrics.confusion_matrix(y, probability >= 0.5)
        return metrics.roc_auc_score(y, probability)

    return call, lambda auc: {"auc": auc} | _versions("scikit-learn")


def statsmodels_glm(job):
    import statsmodels.api as sm

    x = sm.add_constant(job.x)

    def call():
        return sm.GLM(job.y, x, family=sm.families.Binomial()).fit()

    return call, lambda model: {"deviance": model.deviance} | _versions("statsmodels")


ADAPTERS = {
    "lambdapath": {
        "path": our_path,
        "cv": partial(our_cv, measure="deviance"),
        "cv-auc": partial(our_cv, measure="auc"),
        "cv-all": partial(our_cv, measure=None),
        "cold": our_cold_fit,
        "grid-cv": our_grid_cv,
        **dict.fromkeys(["coef", "predict", "predict-row"], our_fitted_call),
        "import": partial(importing, modules="lambdapath"),
        "assess": our_assess,
        "glm": our_glm,
    },
    "lambdapath.sklearn": {"cold": estimator_cold_fit, "grid-cv": estimator_grid_cv},
    "lambdapath C++": {"path": cpp_path},
    "scipy": {"import": partial(importing, modules="scipy.sparse")},
    "adelie": {"path": adelie_path},
    "glmnet-rs": {"path": glmnet_rs_path},
    "pybiglasso": {"path": pybiglasso_path},
    "liblinear": {"cold": sklearn_cold_fit, "grid-cv": sklearn_grid_cv},
    "saga": {"cold": sklearn_cold_fit, "grid-cv": sklearn_grid_cv},
    "dask-glm admm": {"cold": dask_glm_cold_fit},
    "dask-glm proximal_grad": {"cold": dask_glm_cold_fit},
    "scikit-learn": {"assess": sklearn_assess},
    "statsmodels": {"glm": statsmodels_glm},
}
