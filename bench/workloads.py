"""The data of the benchmarks: `x, y, options = load(name)`, then `lp.glmnet(x, y, **options)`.

Dense x is column-major float64 and sparse x is CSC. Synthetic data is seeded. Real data is read
from the folder that LAMBDAPATH_BENCH_DATA names, by default ../shared/data beside the checkout.
"""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("LAMBDAPATH_BENCH_DATA", ROOT.parent / "shared" / "data"))
N_CLASSES = 4


class Workload(NamedTuple):
    x: Any
    y: np.ndarray
    options: dict[str, Any]


class Unavailable(Exception):
    """Data or a peer is missing, or the peer cannot fit this kind of problem."""


def autoregressive(rng, n, p, rho=0.5):
    """Normal columns with correlation rho ** |i - j|."""
    columns = rng.standard_normal((p, n))
    for j in range(1, p):
        columns[j] = rho * columns[j - 1] + np.sqrt(1 - rho**2) * columns[j]
    return columns.T


def equicorrelated(rng, n, p, rho):
    """Normal columns with correlation rho between all pairs."""
    columns = rng.standard_normal((p, n))
    columns *= np.sqrt(1 - rho)
    columns += np.sqrt(rho) * rng.standard_normal(n)
    return columns.T


def genotypes(rng, n, p):
    """Counts 0, 1 or 2 of an allele whose frequency is uniform on (0.05, 0.5)."""
    columns = np.empty((p, n))
    for column, frequency in zip(columns, rng.uniform(0.05, 0.5, p), strict=True):
        uniform = rng.random(n, np.float32)
        column[:] = (uniform < frequency**2) * 1.0 + (uniform < 1 - (1 - frequency) ** 2)
    return columns.T


def zipf_words(rng, n, p, words=80):
    """Counts of `words` draws a row from a vocabulary whose frequencies fall as 1 / rank."""
    frequency = 1 / np.arange(1, p + 1)
    columns = rng.choice(p, n * words, p=frequency / frequency.sum()).astype(np.int32)
    rows = np.arange(n, dtype=np.int32).repeat(words)
    return sparse.csc_array((np.ones(n * words), (rows, columns)), shape=(n, p))


def skewed(rng, n, p):
    """Log-normal columns of unequal skew, in units that span eight orders of magnitude."""
    return np.exp(autoregressive(rng, n, p) * rng.uniform(0.2, 2, p)) * 10 ** rng.uniform(-4, 4, p)


def one_hot(rng, n, p, levels=20):
    """Dense indicators of every level of p / levels factors, so exactly collinear."""
    codes = [rng.choice(levels, n, p=rng.dirichlet(np.ones(levels))) for _ in range(p // levels)]
    return np.vstack([code == np.arange(levels)[:, None] for code in codes]).astype(float).T


def signal(rng, x, k, sd):
    """A centred linear predictor with standard deviation sd, from k random normal coefficients.

    Dense columns count per standard deviation. Sparse ones are drawn from the commonest tenth,
    because most of the others hold too few entries to matter.
    """
    if sparse.issparse(x):
        chosen = x[:, rng.choice(max(k, x.shape[1] // 10), k, replace=False)]
        eta = chosen @ rng.standard_normal(k)
    else:
        chosen = x[:, rng.choice(x.shape[1], k, replace=False)]
        spread = chosen.std(axis=0)
        eta = chosen @ (rng.standard_normal(k) / np.where(spread > 0, spread, 1))
    return (eta - eta.mean()) * (sd / eta.std())


def response(rng, x, k, family="binomial", sd=2.0, shift=0.0):
    """Draw y from the family, with `shift` added to the linear predictor."""
    if family == "multinomial":
        eta = np.column_stack([signal(rng, x, k, sd) for _ in range(N_CLASSES)])
        return (eta + rng.gumbel(size=eta.shape)).argmax(axis=1).astype(float)
    eta = signal(rng, x, k, sd) + shift
    if family == "gaussian":
        return eta + rng.standard_normal(eta.size)
    if family == "poisson":
        return rng.poisson(np.exp(eta.clip(max=5))).astype(float)
    return (rng.random(eta.size) < special.expit(eta)).astype(float)


def synthetic(design, n, p, k, *, family="binomial", sd=2.0, shift=0.0, seed=0, **options):
    rng = np.random.default_rng([n, p, k, seed])
    x = design(rng, n, p)
    return Workload(x, response(rng, x, k, family, sd, shift), {"family": family, **options})


def weighted(n, p, k):
    rng = np.random.default_rng([n, p, k])
    x = autoregressive(rng, n, p)
    offset = rng.normal(0, 0.5, n)
    options = {"family": "binomial", "weights": rng.lognormal(0, 1, n), "offset": offset}
    return Workload(x, response(rng, x, k, shift=offset), options)


def limited(n, p, k):
    factors = np.random.default_rng(p).uniform(0.5, 2, p)
    factors[:5] = 0
    return synthetic(
        autoregressive, n, p, k, penalty_factor=factors, lower_limits=-0.2, upper_limits=0.3
    )


def real(name):
    file = DATA / f"{name}.npz"
    if not file.exists():
        raise Unavailable(f"no {file.name} in the folder that LAMBDAPATH_BENCH_DATA names")
    with np.load(file) as stored:
        if "x" in stored:
            x = np.asfortranarray(stored["x"])
        else:
            arrays = stored["data"].astype(float), stored["indices"], stored["indptr"]
            x = sparse.csc_array(arrays, shape=tuple(stored["shape"]))
        return Workload(x, stored["y"], {"family": "binomial"})


Recipes = dict[str, Callable[[], Workload]]

PATHS: Recipes = {
    # The first seed whose classes overlap. Seed 0 is `separable`, on which the peers are slow.
    "small": partial(synthetic, partial(autoregressive, rho=0), 100, 30, 10, seed=1),
    "tall": partial(synthetic, autoregressive, 100_000, 200, 40),
    "rare": partial(
        synthetic, partial(autoregressive, rho=0.3), 500_000, 50, 15, sd=1.5, shift=-5.5
    ),
    "square": partial(synthetic, autoregressive, 5_000, 1_000, 100),
    "correlated": partial(synthetic, partial(equicorrelated, rho=0.9), 5_000, 300, 30),
    "wide": partial(synthetic, autoregressive, 500, 20_000, 20),
    "wide-enet": partial(synthetic, partial(equicorrelated, rho=0.5), 500, 20_000, 20, alpha=0.5),
    "big-wide": partial(synthetic, genotypes, 2_000, 50_000, 50),
    "ridge": partial(synthetic, autoregressive, 500, 5_000, 500, alpha=0.0),
    "text": partial(synthetic, zipf_words, 20_000, 50_000, 300, sd=3.0),
    **{name: partial(real, name) for name in ("adult", "spam", "prostate_singh", "imdb_bow")},
}

# Other shapes, scales and options than those that the engine was designed around.
VARIED: Recipes = {
    "separable": partial(synthetic, partial(autoregressive, rho=0), 100, 30, 10),
    "skewed": partial(synthetic, skewed, 20_000, 100, 20),
    "one-hot": partial(synthetic, one_hot, 20_000, 200, 40),
    "weighted": partial(weighted, 20_000, 150, 30),
    "limited": partial(limited, 10_000, 300, 40),
    "tall-ridge": partial(synthetic, autoregressive, 30_000, 100, 50, alpha=0.0),
    "tall-sparse": partial(synthetic, partial(zipf_words, words=15), 100_000, 1_000, 50),
    "gaussian-tall": partial(synthetic, autoregressive, 100_000, 200, 40, family="gaussian"),
    "gaussian-wide": partial(synthetic, autoregressive, 500, 20_000, 20, family="gaussian"),
    "tight": partial(synthetic, autoregressive, 10_000, 200, 40, tol=1e-7),
}

_SHAPES = {
    "tall": (autoregressive, 5_000, 50, 15),
    "wide": (autoregressive, 200, 3_000, 10),
    "sparse": (partial(zipf_words, words=30), 1_500, 3_000, 50),
}
_MODELS = {
    "poisson": {"family": "poisson", "sd": 0.8},
    "multinomial": {"family": "multinomial", "sd": 1.0},
    "grouped": {"family": "multinomial", "sd": 1.0, "type_multinomial": "grouped"},
    "relaxed": {"sd": 1.0, "relax": True},
}
FAMILIES: Recipes = {
    f"{model}-{shape}": partial(synthetic, *arguments, **options)
    for model, options in _MODELS.items()
    for shape, arguments in _SHAPES.items()
}

_LARGE_SHAPES = {
    "tall": (autoregressive, 100_000, 200, 40),
    "wide": (autoregressive, 500, 20_000, 20),
    "sparse": (zipf_words, 20_000, 50_000, 300),
}
LARGE_FAMILIES: Recipes = {
    f"large-{model}-{shape}": partial(synthetic, *arguments, **_MODELS[model])
    for model in ("poisson", "multinomial")
    for shape, arguments in _LARGE_SHAPES.items()
}

SCALING: Recipes = {
    "rows": partial(synthetic, autoregressive, 30_000, 100, 20),
    "rows-x10": partial(synthetic, autoregressive, 300_000, 100, 20),
    "columns": partial(synthetic, autoregressive, 500, 5_000, 20),
    "columns-x10": partial(synthetic, autoregressive, 500, 50_000, 20),
}

OTHERS: Recipes = {
    "medium": partial(synthetic, autoregressive, 5_000, 100, 20),
    "million": partial(synthetic, autoregressive, 1_000_000, 50, 25),
    "two-million": partial(synthetic, autoregressive, 2_000_000, 100, 25),
    "four-gigabytes": partial(synthetic, genotypes, 2_000, 250_000, 50),
}

WORKLOADS: Recipes = PATHS | VARIED | FAMILIES | LARGE_FAMILIES | SCALING | OTHERS


def load(name: str) -> Workload:
    """Return x, y and the options of lambdapath.glmnet; raise Unavailable if data is missing."""
    return WORKLOADS[name]()
