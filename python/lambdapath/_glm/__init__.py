"""Unpenalised models from R formulas, with inference. Every fit is made by the engine."""

from .fit import glm
from .model import Glm

__all__ = ["Glm", "glm"]
