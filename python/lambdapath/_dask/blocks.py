"""Dask collections as lists of blocks of rows, and the two things done with them: map and sum."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import accumulate
from typing import Any

import dask
import dask.array as da
import numpy as np

from .._inputs import as_array, is_dask

_FAN_IN = 8


def as_dask_array(values: Any, name: str) -> Any:
    """Return a Dask array with known chunks, from a Dask collection or anything in memory."""
    if not is_dask(values):
        return da.from_array(as_array(values, name), chunks=-1, name=False)
    if hasattr(values, "to_dask_array"):
        return values.to_dask_array(lengths=True)
    return values.copy().compute_chunk_sizes() if np.isnan(values.shape).any() else values


class Layout:
    """The chunks of x that hold any rows. Everything that goes alongside x is cut the same way."""

    def __init__(self, x: Any, name: str) -> None:
        if x.ndim != 2:
            raise ValueError(f"{name} must be a 2-D matrix, but its shape is {x.shape}")
        self._chunks = x.chunks[0]
        self.n_rows = sum(self._chunks)
        self.sizes = [size for size in self._chunks if size]
        self.starts = list(accumulate(self.sizes[:-1], initial=0))
        if not self.sizes:
            raise ValueError(f"{name} has no rows")

    def blocks(self, values: Any, name: str) -> list[Any]:
        """Return a lazy block for each chunk. None and single numbers serve every chunk."""
        if not is_dask(values) and np.ndim(values) == 0:
            return [values] * len(self.sizes)
        array = as_dask_array(values, name)
        if array.shape[:1] != (self.n_rows,):
            raise ValueError(f"{name} has shape {array.shape}, but x has {self.n_rows} rows")
        blocks = array.rechunk((self._chunks, *[-1] * (array.ndim - 1))).to_delayed().ravel()
        return [block for block, size in zip(blocks, self._chunks, strict=True) if size]

    def map(
        self, function: Callable[..., Any], *blocks: Sequence[Any], shared: Any = ()
    ) -> list[Any]:
        """Return function(*shared, *its blocks) for each chunk, lazily. `shared` is sent once."""
        common, task = dask.delayed(_Opaque(shared), traverse=False), dask.delayed(_on_chunk)
        return [
            task(function, start, common, *own)
            for start, *own in zip(self.starts, *blocks, strict=True)
        ]

    def distinct[T](self, unique: Callable[[Any], T], blocks: Sequence[Any]) -> T:
        """Return unique(the whole array), from unique(each block)."""
        return total(self.map(unique, blocks), lambda *both: unique(np.concatenate(both)))


class _Opaque:
    """Keeps Dask from searching a value for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _on_chunk[T](function: Callable[..., T], start: int, shared: _Opaque, *blocks: Any) -> T:
    with _rows_from(start):
        return function(*shared.value, *blocks)


@contextmanager
def _rows_from(start: int) -> Iterator[None]:
    """Make an error about a row of a chunk name that row of the whole."""
    try:
        yield
    except (ValueError, TypeError) as error:
        row = r"(\brow |\b(?:y|weights|offset)\[)(\d+)"
        error.args = (re.sub(row, lambda m: f"{m[1]}{int(m[2]) + start}", str(error)),)
        raise


def total[T](parts: Sequence[Any], add: Callable[[T, T], T]) -> T:
    """Add lazy parts on the workers, in a fixed order, and fetch the result alone."""
    task = dask.delayed(reduce)
    while len(parts) > 1:
        parts = [task(add, list(parts[i : i + _FAN_IN])) for i in range(0, len(parts), _FAN_IN)]
    result: T = parts[0].compute()
    return result


def gathered(parts: Sequence[Any]) -> list[Any]:
    return list(dask.compute(*parts))


def kept(parts: Sequence[Any]) -> list[Any]:
    """Compute parts once. A cluster spills what does not fit, and rebuilds what it loses."""
    return list(dask.persist(*parts))


def on_cluster() -> bool:
    return bool(dask.config.get("scheduler", None) == "dask.distributed")
