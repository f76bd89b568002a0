"""Fast, certified lasso, ridge and elastic-net paths for logistic regression and its relatives."""

from ._curves import calibration, choose_threshold, precision_recall, roc
from ._cv import cv_glmnet
from ._cv_result import GlmnetCV
from ._engine import ConvergenceError, InputError, SeparationError
from ._fit import glmnet
from ._imbalance import balanced_weights, downsample
from ._measures import measures
from ._path import GlmnetPath
from ._report import Report, assess
from ._saving import load
lazy from ._glm import Glm, glm

__all__ = [
    "ConvergenceError",
    "Glm",
    "GlmnetCV",
    "GlmnetPath",
    "InputError",
    "Report",
    "SeparationError",
    "assess",
    "balanced_weights",
    "calibration",
    "choose_threshold",
    "cv_glmnet",
    "downsample",
    "glm",
    "glmnet",
    "load",
    "measures",
    "precision_recall",
    "roc",
]
