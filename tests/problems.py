"""Seeded test problems: plain ones, and the nasty mixes of the property tests and the campaign."""

import numpy as np
from scipy import sparse, special

FAMILIES = {
    "binomial": {"family": "binomial"},
    "gaussian": {"family": "gaussian"},
    "poisson": {"family": "poisson"},
    "multinomial": {"family": "multinomial"},
    "grouped": {"family": "multinomial", "type_multinomial": "grouped"},
}
CLASSIFIERS = ("binomial", "multinomial", "grouped")


def _strided(x):
    return np.repeat(np.repeat(x, 2, axis=0), 3, axis=1)[::2, ::3]


STORAGES = {
    "c": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "strided": _strided,
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "csc": sparse.csc_array,
    "csr": sparse.csr_array,
}


def n_links(family, n_classes=3):
    return n_classes if FAMILIES[family]["family"] == "multinomial" else 1


def per_link(values, family):
    """An offset for the family. Multinomial gets these values for its last class."""
    return values if n_links(family) == 1 else np.c_[0 * values, 0 * values, values]


def respond(x, family, seed=0, *, strength=1.0, n_classes=3):
    """Draw y from a model on the first few columns. Every class appears; y is never constant."""
    rng = np.random.default_rng(seed)
    lead = sparse.csc_array(x[:, :5]).toarray().astype(float)
    lead = np.clip((lead - lead.mean(axis=0)) / np.maximum(lead.std(axis=0), 1e-100), -3, 3)
    eta = strength * lead @ rng.normal(0, 0.6, (lead.shape[1], n_links(family, n_classes)))
    if family == "gaussian":
        return 2 + 3 * (eta[:, 0] + rng.normal(size=len(eta)))
    if family == "poisson":
        y = rng.poisson(np.exp(np.minimum(eta[:, 0], 6))).astype(float)
        y[:2] = 1, 2
        return y
    eta = np.c_[0 * eta, eta] if family == "binomial" else eta
    y = (eta + rng.gumbel(size=eta.shape)).argmax(axis=1)
    y[: eta.shape[1]] = np.arange(eta.shape[1])
    return y


def plain(family, n=100, p=6, seed=0, *, density=1.0):
    """Dense x of standard normal values, with the given share of non-zeros, and its y."""
    rng = np.random.default_rng([seed, n, p])
    x = rng.normal(size=(n, p))
    if density < 1:
        x[rng.random((n, p)) > density] = 0
    return x, respond(x, family, seed)


def mean_of(link, family):
    """The inverse link. Classes are along axis 1."""
    if n_links(family) > 1:
        return special.softmax(link, axis=1)
    return {"binomial": special.expit, "poisson": np.exp, "gaussian": np.asarray}[family](link)


# A recipe takes one value from each entry, and a seed. The first values are the plainest.
CHOICES = {
    "family": tuple(FAMILIES),
    "shape": ((30, 4), (2, 3), (5, 2), (8, 8), (12, 1), (15, 40), (17, 5), (60, 10), (130, 19)),
    "columns": (
        *("normal", "correlated", "collinear", "duplicates", "dummies", "half_zero"),
        *("rare", "heavy", "outlier", "genotypes", "constant"),
    ),
    "means": (0, 0, 0, 1e3, 1e9),
    "scales": (0, 0, 20, 660),  # The largest power of two by which a column is scaled.
    "response": ("moderate", "moderate", "noise", "strong", "rare", "counts"),
    "weights": (None, None, "uniform", "zeros", "extreme", "huge"),
    "offset": (None, None, None, "small", "constant", "large"),
    "storage": tuple(STORAGES),
    "dtype": ("float64", "float64", "float32"),
    "alpha": (1.0, 1.0, 0.9, 0.5, 0.05, 1e-6, 0.0),
    "standardize": (True, True, False),
    "intercept": (True, True, True, False),
    "factors": (None, None, None, "uniform", "zeros", "extreme", "excluded"),
    "limits": (None, None, None, "box", "positive", "mixed"),
    "grid": ("short", "short", "default", "deep", "given", "cold", "zero", "max_df", "relax"),
    "tol": (1e-3, 1e-3, 1e-6, 1e-9),
}


def random_recipe(seed):
    rng = np.random.default_rng([seed, 1])
    recipe = {name: values[rng.integers(len(values))] for name, values in CHOICES.items()}
    return recipe | {"seed": seed}


def _columns(rng, kind, n, p):
    x = rng.normal(size=(n, p))
    if kind == "correlated":
        x += 4 * rng.normal(size=(n, 1))
    elif kind == "collinear":
        x[:, 1::2] = x[:, :1] + 1e-3 * x[:, 1::2]
    elif kind == "duplicates":
        x = x[:, rng.integers(1 + p // 2, size=p)] * rng.choice([-1, 1], p)
    elif kind == "dummies":
        x[:, :4] = rng.integers(min(p, 4), size=(n, 1)) == np.arange(min(p, 4))
    elif kind == "half_zero":
        x[rng.random((n, p)) < 0.5] = 0
    elif kind == "rare":
        x = rng.poisson(0.1, (n, p)).astype(float)
    elif kind == "heavy":
        x = rng.standard_cauchy((n, p))
    elif kind == "outlier":
        x[rng.integers(n), rng.integers(p)] = 1e6
    elif kind == "genotypes":
        x = rng.integers(3, size=(n, p)).astype(float)
    elif kind == "constant":
        x[:, rng.random(p) < 0.5] = rng.choice([0, 1, 0.1])
    return x


def _response(rng, kind, x, family, n_classes):
    strength = {"noise": 0, "strong": 30}.get(kind, 1)
    y = respond(x, family, rng.integers(2**32), strength=strength, n_classes=n_classes)
    if kind == "rare":
        y[n_classes:] = 0 if n_classes == 2 else y[n_classes:] % (n_classes - 1)
    elif kind == "counts" and family in CLASSIFIERS:
        return np.eye(n_classes)[y] + rng.poisson(0.3, (len(y), n_classes))
    elif kind == "counts":
        return y * 1e9 if family == "poisson" else y + 1e6
    return y


def _weights(rng, kind, n, n_classes):
    weights = 10 ** rng.uniform(-12, 12, n) if kind == "extreme" else rng.uniform(0.2, 3, n)
    if kind in ("zeros", "extreme"):  # The first rows hold one of each class, and stay.
        weights[n_classes:][rng.random(n - n_classes) < 0.3] = 0
    return weights * (1e300 if kind == "huge" else 1)


def _offset(rng, kind, n, links, family):
    spread = {"small": 0.5, "constant": 0, "large": 4 if family == "poisson" else 30}[kind]
    offset = rng.normal(0, spread, (n, links)) + (kind == "constant") * rng.normal(0, 10, links)
    return offset if links > 1 else offset[:, 0]


def _factors(rng, kind, p):
    factors = 10 ** rng.uniform(-8, 8, p) if kind == "extreme" else rng.uniform(0.2, 3, p)
    chosen = rng.permutation(p)[: min(p - 1, rng.integers(1, 4))]
    if kind == "zeros":
        factors[chosen] = 0
    if kind == "excluded":
        factors[chosen[:1]] = np.inf
        return {"penalty_factor": factors, "exclude": chosen[1:].tolist()}
    return {"penalty_factor": factors}


def _limits(rng, kind, scales):
    if kind == "positive":
        return {"lower_limits": 0.0}
    sizes = rng.choice([0.05, 0.3, 2] if kind == "box" else [0, 0.2, np.inf], (2, len(scales)))
    return {"lower_limits": -sizes[0] / scales, "upper_limits": sizes[1] / scales}


def _grid(rng, kind):
    return {
        "short": {"n_lambda": int(rng.integers(1, 12))},
        "default": {},
        "deep": {"n_lambda": 10, "lambda_min_ratio": 1e-6},
        "given": {"lambdas": rng.choice(10.0 ** np.arange(-4, 2), 4)},
        "cold": {"lambdas": [10 ** rng.uniform(-8, -3)]},
        "zero": {"lambdas": [0.1, 0.0][rng.integers(2) :]},
        "max_df": {"n_lambda": 20, "max_df": int(rng.integers(4))},
        "relax": {"n_lambda": 6, "lambda_min_ratio": 0.01, "relax": True},
    }[kind]


def build(recipe):
    """Return (x, y, options) for glmnet. The problem has an answer unless its data separate.

    Mixes that double precision cannot pose are toned down: a mean of 1e9 needs an intercept, and
    scales of 1e200 need standardising. Scales are powers of two, so equal columns stay dependent.
    """
    rng = np.random.default_rng(recipe["seed"])
    family = recipe["family"]
    n_classes = 2 if n_links(family) == 1 else int(rng.choice([2, 3, 3, 4, 5]))
    n, p = max(recipe["shape"][0], n_classes), recipe["shape"][1]
    x = _columns(rng, recipe["columns"], n, p)
    y = _response(rng, recipe["response"], x, family, n_classes)

    roomy = recipe["dtype"] == "float64"
    x += min(recipe["means"], 1e9 if recipe["intercept"] and roomy else 1e3) * (rng.random(p) < 0.5)
    power = min(recipe["scales"], 660 if recipe["standardize"] and roomy else 20)
    scales = 2.0 ** rng.integers(-power, power + 1, p)
    x = STORAGES[recipe["storage"]]((x * scales).astype(recipe["dtype"]))

    options = {name: recipe[name] for name in ("alpha", "standardize", "intercept", "tol")}
    options |= FAMILIES[family] | _grid(rng, recipe["grid"])
    if recipe["weights"]:
        options["weights"] = _weights(rng, recipe["weights"], n, n_classes)
    if recipe["offset"]:
        options["offset"] = _offset(rng, recipe["offset"], n, n_links(family, n_classes), family)
    if recipe["factors"]:
        options |= _factors(rng, recipe["factors"], p)
    if recipe["limits"]:
        options |= _limits(rng, recipe["limits"], scales)
    return x, y, options
