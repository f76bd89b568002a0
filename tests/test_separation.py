"""Separated data are solved where a penalty or a limit holds them, and named where none does."""

import numpy as np
import pytest

import lambdapath as lp
from certify import as_models, certified_fit, certify_refits, problem_of, solved_or_separated
from problems import CLASSIFIERS, FAMILIES, STORAGES, plain

separable_family = pytest.mark.parametrize("family", [*CLASSIFIERS, "poisson"])
every_kind = pytest.mark.parametrize("kind", ["perfect", "ties", "some rows", "one row", "jointly"])
FIRST_TWO_FREE = [0, 0, 1, 1, 1, 1]


def separated(family, kind, n=100):
    """Data in which large values of the first column, or of the first two together, mean y = 0."""
    x, y = plain(family, n)
    zero = np.flatnonzero(y == 0)
    if kind in ("some rows", "one row"):
        x[:, 0] = 0
        x[zero[: 5 if kind == "some rows" else 1], 0] = 1
        return x, y
    # Poisson needs the direction to leave every row with a count unchanged.
    x[:, 0] = np.where(y == 0, 1, 0 if family == "poisson" else -1) * np.ceil(8 * abs(x[:, 0])) / 8
    if kind == "ties":
        x[:20, 0] = 0
    if kind == "jointly":
        x[:, 1] = np.rint(20 * x[:, 1])
        x[:, 0] += x[:, 1]
    return x, y


@separable_family
@every_kind
@pytest.mark.parametrize("alpha", [1.0, 0.5, 0.0])
@pytest.mark.parametrize("lambdas", [np.geomspace(0.1, 1e-8, 22), [1e-8]], ids=["path", "cold"])
def test_any_penalty_gives_a_finite_answer(family, kind, alpha, lambdas):
    certified_fit(*separated(family, kind), alpha=alpha, lambdas=lambdas, **FAMILIES[family])


@separable_family
@every_kind
@pytest.mark.parametrize("storage", ["c", "csc"])
@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"lambdas": [0]}, "lambdas"),
        ({"lambdas": [0.1, 0.01, 0], "alpha": 0}, "lambdas"),
        ({"penalty_factor": FIRST_TWO_FREE}, "penalty_factor"),
        ({"penalty_factor": FIRST_TWO_FREE, "lambdas": [0.01], "tol": 0.1}, "penalty_factor"),
    ],
)
def test_no_penalty_is_an_error_that_names_the_cause(family, kind, storage, options, remedy):
    x, y = separated(family, kind)
    assert problem_of(x, y, **FAMILIES[family]).separates(np.arange(6) < 2)
    with pytest.raises(lp.SeparationError, match=r"(?i)separat") as raised:
        lp.glmnet(STORAGES[storage](x), y, **options, **FAMILIES[family])
    assert remedy in str(raised.value)
    assert 0 in raised.value.columns


@separable_family
@pytest.mark.parametrize("kind", ["perfect", "some rows"])
@pytest.mark.parametrize("limit", [3.0, 25.0])
def test_a_finite_limit_holds_a_separating_column(family, kind, limit):
    x, y = separated(family, kind)
    limits = np.array([limit] + 5 * [np.inf])
    options = {"lower_limits": -limits, "upper_limits": limits, "lambdas": [0.05, 0.01]}
    fit = certified_fit(x, y, penalty_factor=[0, 1, 1, 1, 1, 1], **options, **FAMILIES[family])
    if limit == 3:  # Farther out the loss is flat to within tol, and any point there will do.
        assert (abs(as_models(fit.coef())[:, 1]).max(axis=1) == limit).all()


@pytest.mark.parametrize("options", [{"lambdas": [0]}, {"penalty_factor": [0, 1, 1, 1, 1, 1]}])
def test_limits_beyond_the_range_of_doubles_are_named(options):
    x, y = separated("binomial", "perfect")
    certified_fit(x, y, family="binomial", lower_limits=-100, upper_limits=100, **options)
    with pytest.raises(lp.SeparationError, match="narrow lower_limits"):
        lp.glmnet(x, y, family="binomial", lower_limits=-1e4, upper_limits=1e4, **options)


@pytest.mark.parametrize(
    ("limit", "outcome"), [({"lower_limits": -4}, "solved"), ({"upper_limits": 4}, "separated")]
)
def test_only_a_limit_on_the_side_that_runs_away_holds(limit, outcome):
    x, y = separated("binomial", "some rows")
    assert solved_or_separated(x, y, family="binomial", lambdas=[0], **limit) == outcome


@separable_family
@pytest.mark.parametrize(("weight", "outcome"), [(1, "solved"), (1e-9, "solved"), (0, "separated")])
def test_one_row_of_any_weight_prevents_separation(family, weight, outcome):
    x, y = separated(family, "some rows")
    spoilers = [np.flatnonzero(y == label)[0] for label in (1, 2)[: 1 + (family != "binomial")]]
    x[spoilers, 0] = 1
    weights = np.ones(100)
    weights[spoilers] = weight
    assert solved_or_separated(x, y, weights=weights, lambdas=[0], **FAMILIES[family]) == outcome


@pytest.mark.parametrize("margin", [1e-2, 1e-4, 1e-6])
@pytest.mark.parametrize("overlap", [True, False])
def test_the_thinnest_margin_decides(margin, overlap):
    x = np.r_[np.linspace(-3, -0.1, 30), -margin, margin, np.linspace(0.1, 3, 30)][:, None]
    y = 1 * (x[:, 0] > 0)
    if overlap:
        y[30:32] = 1, 0
        certified_fit(x, y, family="binomial", lambdas=[0])
    else:
        with pytest.raises(lp.SeparationError):
            lp.glmnet(x, y, family="binomial", lambdas=[0])


@separable_family
@pytest.mark.parametrize(("scale", "mean"), [(1e-150, 0), (1e150, 0), (1, 1e9)])
def test_separation_is_found_in_any_units(family, scale, mean):
    x, y = separated(family, "some rows")
    with pytest.raises(lp.SeparationError):
        lp.glmnet(x * scale + mean, y, lambdas=[0], **FAMILIES[family])


@separable_family
def test_one_separated_row_among_many(family):
    with pytest.raises(lp.SeparationError):
        lp.glmnet(*separated(family, "one row", 50_000), lambdas=[0], **FAMILIES[family])


@separable_family
def test_more_columns_than_rows_separate(family):
    assert (
        solved_or_separated(*plain(family, 20, 50), lambdas=[0], **FAMILIES[family]) == "separated"
    )


@pytest.mark.parametrize("family", CLASSIFIERS)
def test_extreme_probabilities_are_not_separation(family):
    x, y = plain(family)
    x[:, 0] += y
    x[y.argmax(), 0], x[y.argmin(), 0] = 1e4, -1e4
    assert solved_or_separated(x, y, lambdas=[0], **FAMILIES[family]) == "solved"


@pytest.mark.parametrize("family", CLASSIFIERS)
def test_relaxed_refits_that_separate_are_marked_and_never_stored(family):
    x, y = plain(family, 50, 30)
    fit = certified_fit(x, y, relax=True, n_lambda=25, **FAMILIES[family])
    assert fit.has_refit[1]
    assert not fit.has_refit[-1]
    certify_refits(fit, problem_of(x, y, **FAMILIES[family]))


def test_relaxed_binomial_example_stores_no_refit_as_zeros(load_case):
    case = load_case("seed_binomial")
    fit = lp.glmnet(case.x, case.y, family="binomial", relax=True)
    assert fit.coef(gamma=0)[1:, 1:].any(axis=0).all()
    certify_refits(fit, problem_of(case.x, case.y, family="binomial"))
