"""scikit-learn estimators over glmnet and cv_glmnet.

They use scikit-learn's words: `alpha` is the strength of the penalty, which glmnet calls lambda,
and `l1_ratio` is the share of it that is L1, which glmnet calls alpha.
"""

# scikit-learn's base classes have no type information.
# mypy: allow-subclassing-any

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._cv import cv_glmnet
from ._extras import require
from ._families import inverse_link
from ._fit import glmnet
from ._folds import encode_labels
from ._imbalance import balanced_weights
from ._inputs import Floats, as_array, as_choice, as_number, as_vector, is_frame
from ._measures import measures
from ._path import GlmnetPath

require("sklearn", "sklearn")

from joblib import effective_n_jobs  # type: ignore[import-untyped]  # noqa: E402
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils.class_weight import compute_class_weight  # noqa: E402
from sklearn.utils.multiclass import type_of_target  # noqa: E402
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data  # noqa: E402

__all__ = ["GlmnetClassifier", "GlmnetClassifierCV", "GlmnetRegressor", "GlmnetRegressorCV"]

# Options that have the same name in the estimators and in glmnet.
_SHARED = ("standardize", "penalty_factor", "lower_limits", "upper_limits", "exclude")
# scikit-learn expects weighted and repeated rows to agree to 1e-7. That takes up to three times
# as long, so it is the default only where X has so few values that a fit takes milliseconds.
_SMALL_SIZE, _SMALL_TOL, _LARGE_TOL = 2000, 1e-11, 1e-3
# The scorers that rank models as one of our measures does.
_CLASS_SCORERS = {"neg_log_loss": "deviance", "accuracy": "class", "neg_brier_score": "mse"}
_ERROR_SCORERS = {"neg_mean_squared_error": "mse", "neg_mean_absolute_error": "mae"}
_SCORERS = {
    "binomial": {**_CLASS_SCORERS, "roc_auc": "auc", "average_precision": "pr_auc"},
    "multinomial": _CLASS_SCORERS,
    "gaussian": _ERROR_SCORERS,
    "poisson": {**_ERROR_SCORERS, "neg_mean_poisson_deviance": "deviance"},
}


@dataclass(kw_only=True, eq=False, repr=False)
class _Estimator(BaseEstimator):
    """One model of a path. A subclass for the task reads y; another chooses the model.

    The fields of the dataclasses add up to the keyword arguments of each estimator.
    """

    fit_intercept: bool = True
    standardize: bool = True
    penalty_factor: Any = None
    lower_limits: Any = -np.inf
    upper_limits: Any = np.inf
    exclude: Any = None
    tol: float | None = None
    n_jobs: int | None = None

    @property
    def penalty(self) -> str:
        """SelectFromModel reads "l1" as: keep the columns whose coefficient is not 0."""
        ratio = getattr(self, "l1_ratio_", self.l1_ratio)
        return "l1" if ratio == 1 else "l2" if ratio == 0 else "elasticnet"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _arguments(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> dict[str, Any]:
        """Return the data and the options that glmnet and cv_glmnet share."""
        x = self._checked(X, reset=True)
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None")
        y = column_or_1d(as_array(y, "y"), warn=True)
        weights = None if sample_weight is None else as_vector(sample_weight, "sample_weight")
        if weights is not None and len(weights) != len(y):
            raise ValueError(f"sample_weight has {len(weights)} values, but y has {len(y)}")
        if weights is not None and not weights.any():
            raise ValueError("sample_weight is zero for every row")
        options = {name: getattr(self, name) for name in _SHARED}
        default_tol = _SMALL_TOL if len(y) * self.n_features_in_ <= _SMALL_SIZE else _LARGE_TOL
        options["tol"] = default_tol if self.tol is None else self.tol
        n_threads = None if self.n_jobs is None else effective_n_jobs(self.n_jobs)
        options.update(x=x, offset=offset, intercept=self.fit_intercept, n_threads=n_threads)
        return {**options, **self._response(y, weights)}

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """Check X as scikit-learn does, but leave its conversion and its values to glmnet."""
        return validate_data(
            self,
            as_array(X, "X") if isinstance(X, np.ndarray) else X,
            reset=reset,
            skip_check_array=is_frame(X),
            accept_sparse=True,
            ensure_all_finite=False,
            ensure_min_samples=2 if reset else 1,
        )

    def _keep(self, path: GlmnetPath, s: float, gamma: float) -> None:
        coefficients = path.coef(s, gamma=gamma)
        if path.classes is not None:
            coefficients = np.atleast_2d(coefficients)
        self.path_, self.alpha_, self.gamma_ = path, s, gamma
        self.intercept_, self.coef_ = coefficients.T[0], coefficients[..., 1:]

    def _link(self, X: Any, offset: Any) -> Floats:
        check_is_fitted(self, "path_")
        x = self._checked(X, reset=False)
        return self.path_.predict(x, self.alpha_, gamma=self.gamma_, offset=offset)


@dataclass(kw_only=True, eq=False, repr=False)
class _Classifier(ClassifierMixin, _Estimator):
    class_weight: Any = None
    type_multinomial: str = "ungrouped"

    def decision_function(self, X: Any, *, offset: Any = None) -> Floats:
        """Return the log odds of the second class, or for more classes a link for each."""
        return self._link(X, offset)

    def predict_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """Return the probability of each class in `classes_`."""
        return inverse_link("multinomial", self._class_links(X, offset))

    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """Return the log of predict_proba, which stays finite where that rounds to 0."""
        links = self._class_links(X, offset)
        logs: Floats = links - np.logaddexp.reduce(links, axis=1, keepdims=True)
        return logs

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[Any]:
        """Return the most probable class; the first of them in a tie, as scikit-learn does."""
        chosen = self._class_links(X, offset).argmax(axis=1)
        return np.asarray(self.classes_[chosen])

    def _class_links(self, X: Any, offset: Any) -> Floats:
        link = self._link(X, offset)
        return link if link.ndim == 2 else np.column_stack([np.zeros_like(link), link])

    def _response(self, y: NDArray[Any], weights: Floats | None) -> dict[str, Any]:
        classes, codes = encode_labels(y, "y")
        kind = type_of_target(classes, input_name="y", raise_unknown=True) if len(y) else "binary"
        if kind not in ("binary", "multiclass"):
            raise ValueError(f"Unknown label type: y is {kind}, but a classifier needs classes")
        self.classes_ = classes
        if self.class_weight == "balanced":
            weights = balanced_weights(codes, weights)
        elif self.class_weight is not None:
            by_class = compute_class_weight(self.class_weight, classes=classes, y=y)
            weights = by_class[codes] * (1.0 if weights is None else weights)
        family = "multinomial" if len(classes) > 2 else "binomial"
        grouping = self.type_multinomial
        return {"y": y, "weights": weights, "family": family, "type_multinomial": grouping}


@dataclass(kw_only=True, eq=False, repr=False)
class _Regressor(RegressorMixin, _Estimator):
    family: str = "gaussian"

    def predict(self, X: Any, *, offset: Any = None) -> Floats:
        """Return the expected value of y."""
        link = self._link(X, offset)
        return inverse_link(self.path_.family, link)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family == "poisson"
        return tags

    def _response(self, y: NDArray[Any], weights: Floats | None) -> dict[str, Any]:
        family = as_choice(self.family, "family", ("gaussian", "poisson"))
        return {"y": y, "weights": weights, "family": family}


@dataclass(kw_only=True, eq=False, repr=False)
class _AtOneAlpha(_Estimator):
    alpha: float = 0.01
    l1_ratio: float = 1.0
    gamma: float = 1.0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Any:
        """Solve at `alpha`, and return self."""
        s, gamma = as_number(self.alpha, "alpha"), as_number(self.gamma, "gamma")
        if not 0 <= s < np.inf:
            raise ValueError(f"alpha must be finite and not negative, not {s}")
        path = glmnet(
            **self._arguments(X, y, sample_weight, offset),
            alpha=_checked_ratios(as_number(self.l1_ratio, "l1_ratio")),
            lambdas=[s],
            relax=gamma != 1,
        )
        self._keep(path, s, gamma)
        return self


@dataclass(kw_only=True, eq=False, repr=False)
class _CrossValidated(_Estimator):
    alphas: Any = 100
    eps: float | None = None
    l1_ratio: Any = 1.0
    cv: Any = None
    scoring: str | None = None
    rule: str = "1se"
    random_state: Any = 0
    relax: bool = False
    max_df: int | None = None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, offset: Any = None
    ) -> Any:
        """Choose alpha (and l1_ratio and gamma, if there are several), and return self.

        groups: a label for each row. Rows with the same label stay in the same fold.
        """
        rule = as_choice(self.rule, "rule", ("1se", "min"))
        arguments = self._arguments(X, y, sample_weight, offset)
        grid = "n_lambda" if isinstance(self.alphas, Integral) else "lambdas"
        arguments[grid] = self.alphas
        if self.cv is not None:
            arguments["n_folds" if isinstance(self.cv, Integral) else "cv"] = self.cv
        self.cv_result_ = result = cv_glmnet(
            **arguments,
            alpha=_checked_ratios(self.l1_ratio),
            lambda_min_ratio=self.eps,
            max_df=self.max_df,
            relax=self.relax,
            measure=_measure(self.scoring, arguments["family"]),
            groups=groups,
            seed=self.random_state,
        )
        self.alphas_, self.l1_ratio_ = result.lambdas, result.alpha
        s, gamma = (getattr(result.chooser, f"{name}_{rule}") for name in ("lambda", "gamma"))
        self._keep(result.fit, s, gamma)
        return self


def _checked_ratios(l1_ratio: Any) -> Any:
    """The engine would blame alpha, which here is another argument."""
    ratios = as_vector(l1_ratio, "l1_ratio")
    if not (len(ratios) and ((ratios >= 0) & (ratios <= 1)).all()):
        raise ValueError(f"l1_ratio must lie in [0, 1], not {l1_ratio}")
    return l1_ratio


def _measure(scoring: Any, family: str) -> str:
    known = {**{name: name for name in measures(family)}, **_SCORERS[family]}
    if scoring is None:
        return "deviance"
    if not isinstance(scoring, str) or scoring not in known:
        raise ValueError(
            f"scoring for the {family} family must be one of {', '.join(known)}, not {scoring!r}. "
            "For any other scorer, use GridSearchCV"
        )
    return known[scoring]


@dataclass(kw_only=True, eq=False, repr=False)
class GlmnetClassifier(_Classifier, _AtOneAlpha):
    """Penalised logistic regression at one alpha; multinomial for more than two classes.

    alpha: the strength of the penalty, glmnet's lambda.
    l1_ratio: from 0 (ridge) to 1 (lasso).
    gamma: below 1, blend the model with its unpenalised refit.
    class_weight: "balanced", or a dict from labels to weights.
    tol: as in glmnet; by default 1e-3, or 1e-11 if X has at most 2,000 values.
    n_jobs: the most threads to use; by default as many as glmnet would.

    The other options are glmnet's. Fitted: coef_, intercept_, classes_ and path_.
    """


@dataclass(kw_only=True, eq=False, repr=False)
class GlmnetClassifierCV(_Classifier, _CrossValidated):
    """GlmnetClassifier with alpha chosen by cross-validation.

    alphas: the length of the grid, or its values. eps: its last value over its first.
    l1_ratio: a number, or a list to compare on the same folds.
    cv: a number of folds (10 by default), a splitter, or a list of (train, test) rows.
    scoring: one of lambdapath.measures, or scikit-learn's name for it. The default is deviance.
    rule: "1se" for the simplest model within a standard error of the best; "min" for the best.
    relax: also choose gamma.

    Fitted, in addition: alpha_, alphas_, l1_ratio_, gamma_ and cv_result_.
    """


@dataclass(kw_only=True, eq=False, repr=False)
class GlmnetRegressor(_Regressor, _AtOneAlpha):
    """Penalised "gaussian" or "poisson" regression, with the options of GlmnetClassifier."""


@dataclass(kw_only=True, eq=False, repr=False)
class GlmnetRegressorCV(_Regressor, _CrossValidated):
    """GlmnetRegressor with alpha chosen by cross-validation, as in GlmnetClassifierCV."""
