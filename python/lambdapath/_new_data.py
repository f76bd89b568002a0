"""The rows given to predict, checked against the fit and put in the engine's types."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _engine
from ._inputs import (
    Floats,
    as_array,
    as_matrix,
    as_offset,
    has_names,
    is_sparse,
    total_offset,
)
lazy from ._design import Rows
lazy from ._path import GlmnetPath

type OptionalRows = Rows | None  # As for OptionalDesign, this defers the import.


class NewData(NamedTuple):
    """Complete rows and their offset, with the `source` that a design encoded them from."""

    x: _engine.Matrix
    offset: Floats | None
    source: OptionalRows

    def spread(self, results: NDArray[Any]) -> NDArray[Any]:
        """Return a result for each row given, with a gap for each incomplete one."""
        return results if self.source is None else self.source.spread(results)


def read_new_data(fit: GlmnetPath, newx: Any, offset: Any) -> NewData:
    """Match named columns by name, and any others by position."""
    if fit.needs_offset and offset is None:
        raise ValueError("this fit was made with an offset, so offset is required to predict")
    if offset is not None and not fit.needs_offset and fit.design and fit.design.offsets:
        raise ValueError("offset would count twice: the formula already reads it from newx")
    if fit.design is not None and (fit.design.formula is not None or has_names(newx)):
        rows = fit.design.transform(newx, "newx")
        new = NewData(as_matrix(rows.x, "newx"), rows.offset, rows)
    else:
        new = NewData(_by_position(fit, newx), None, None)
    new.x.require_finite("newx")
    if offset is None and new.offset is None:
        return new
    n_predictors = fit.penalised.intercepts.shape[1]
    n_rows, kept = (new.source.n_rows, new.source.kept) if new.source else (new.x.shape[0], None)
    given = None if offset is None else as_offset(offset, n_rows, n_predictors)
    total = total_offset(given, new.offset, kept, n_predictors)
    if total is not None and not np.isfinite(total).all():
        raise ValueError("offset must be finite, but holds NaN or infinity")
    return new._replace(offset=total)


def _by_position(fit: GlmnetPath, newx: Any) -> _engine.Matrix:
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
