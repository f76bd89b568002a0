"""Fast, certified lasso, ridge and elastic-net paths for logistic regression and its relatives."""

from ._engine import ConvergenceError, InputError, SeparationError
from ._fit import glmnet
from ._path import GlmnetPath

__all__ = [
    "ConvergenceError",
    "GlmnetPath",
    "InputError",
    "SeparationError",
    "glmnet",
]
