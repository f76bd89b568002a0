"""Predictions on a Dask collection, as a lazy Dask array with the same chunks."""

from typing import Any

import dask.array as da
import numpy as np

from .._inputs import is_frame
from .blocks import Layout, as_dask_array
lazy from .._path import GlmnetPath


def predict_chunks(fit: GlmnetPath, newx: Any, offset: Any, options: dict[str, Any]) -> Any:
    array = as_dask_array(newx, "newx")
    layout = Layout(array, "newx")
    if is_frame(newx):  # Its partitions keep their names, and may hold text.
        blocks = [part for part, n in zip(newx.to_delayed(), array.chunks[0], strict=True) if n]
        sample = newx._meta
    else:
        blocks, sample = layout.blocks(array, "newx"), np.zeros((0, array.shape[1]))
    # No rows at all give the result's type and shape, and any error in the arguments, at once.
    empty = fit.predict(sample, offset=None if offset is None else 0.0, **options)
    parts = layout.map(_predict, blocks, layout.blocks(offset, "offset"), shared=(fit, options))
    return da.concatenate(
        [
            da.from_delayed(part, (size, *empty.shape[1:]), meta=empty)
            for part, size in zip(parts, layout.sizes, strict=True)
        ]
    )


def _predict(fit: GlmnetPath, options: dict[str, Any], x: Any, offset: Any) -> Any:
    return fit.predict(x, offset=offset, **options)
