"""The rows given to predict, checked against the fit and put in the engine's types."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _engine
from ._inputs import (
    Floats,
    Indices,
    as_array,
    as_matrix,
    as_offset,
    is_frame,
    is_sparse,
    total_offset,
)

if TYPE_CHECKING:
    from ._path import GlmnetPath


class NewData(NamedTuple):
    """Complete rows and their offset. If a formula dropped some of n_rows, `kept` has the rest."""

    x: _engine.Matrix
    offset: Floats | None
    kept: Indices | None
    n_rows: int

    def spread(self, results: NDArray[Any], *, labels: bool = False) -> NDArray[Any]:
        """Return a result for each row given: NaN, or the label None, for an incomplete one."""
        if self.kept is None:
            return results
        spread = np.full((self.n_rows, *results.shape[1:]), None if labels else np.nan)
        spread[self.kept] = results
        return spread


def read_new_data(fit: "GlmnetPath", newx: Any, offset: Any) -> NewData:
    """Match named columns by name, and any others by position."""
    if fit.needs_offset and offset is None:
        raise ValueError("this fit was made with an offset, so offset is required to predict")
    if not fit.needs_offset and offset is not None:
        raise ValueError("offset was given, but this fit was made without that argument")
    named = None if type(newx) is np.ndarray else _named_columns(newx)
    if fit.design is not None and named is not None:
        rows = fit.design.transform(named, "newx")
        new = NewData(as_matrix(rows.x, "newx"), rows.offset, rows.kept, rows.n_rows)
    else:
        matrix = _by_position(fit, newx)
        new = NewData(matrix, None, None, matrix.shape[0])
    new.x.require_finite("newx")
    if offset is None and new.offset is None:
        return new
    n_predictors = fit.penalised.intercepts.shape[1]
    given = None if offset is None else as_offset(offset, new.n_rows, n_predictors)
    total = total_offset(given, new.offset, new.kept, n_predictors)
    if total is not None and not np.isfinite(total).all():
        raise ValueError("offset must be finite, but holds NaN or infinity")
    return new._replace(offset=total)


def _named_columns(newx: Any) -> Any:
    """Return a frame or a dict as it is, one row of a pandas frame as a dict, and else None."""
    if is_frame(newx) or (isinstance(newx, Mapping) and not is_sparse(newx)):
        return newx
    if isinstance(newx, list):
        return newx if newx and isinstance(newx[0], Mapping) else None
    if hasattr(newx, "iloc") and any(isinstance(label, str) for label in newx.index):
        return dict(newx.items())
    return None


def _by_position(fit: "GlmnetPath", newx: Any) -> _engine.Matrix:
    if fit.design is not None and fit.design.formula is not None:
        raise TypeError(
            f"this fit has a formula, so newx must be a data frame or a dict, "
            f"not {type(newx).__name__}"
        )
    if not is_sparse(newx):
        if isinstance(newx, Mapping):
            raise TypeError("newx is a dict, but this fit was made on columns without names")
        newx = as_array(newx, "newx")
    if newx.ndim == 1:
        newx = newx.reshape((-1, 1) if fit.n_features == 1 else (1, -1))
    matrix = as_matrix(newx, "newx")
    if matrix.shape[1] != fit.n_features:
        raise ValueError(f"newx has {matrix.shape[1]} columns, but the fit has {fit.n_features}")
    return matrix
