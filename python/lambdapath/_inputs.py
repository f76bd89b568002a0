"""Conversion of what users hold to what the engine reads.

The engine checks values and lengths. This module checks what only Python can see: types, shapes
and masks. Nothing given is modified, and x is copied only when the engine cannot read its type.
"""

import numbers
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _engine

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

_READ_IN_PLACE = frozenset(np.dtype(name) for name in ("float64", "float32", "int8", "uint8"))
MAX_INT32 = 2**31 - 1


def as_choice(value: Any, name: str, choices: Sequence[str]) -> str:
    """Return `value` if it is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def as_flag(value: Any, name: str) -> bool:
    """Return True or False. Text such as "FALSE", which Python holds true, is refused."""
    if not isinstance(value, (int, np.bool_, np.integer)) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def as_number(value: Any, name: str) -> float:
    """Return one real number."""
    if isinstance(value, float):
        return value
    array = as_floats(value, name)
    if array.ndim != 0 or value is None:
        raise TypeError(f"{name} must be one number, not {value!r}")
    return float(array)


def as_integer(value: Any, name: str) -> int:
    """Return one whole number that fits the engine's 32-bit counts."""
    if isinstance(value, (float, np.floating)) and float(value).is_integer():
        value = int(value)
    try:
        whole = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, not {value!r}") from None
    if abs(whole) > MAX_INT32:
        raise ValueError(f"{name} is out of range: {whole} does not fit in 32 bits")
    return whole


def as_array(values: Any, name: str) -> NDArray[Any]:
    """Return a plain array of any element type, without dropping a mask."""
    if type(values) is np.ndarray:
        return values
    if is_sparse(values):
        return np.asarray(values.toarray())
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        first = np.argwhere(np.atleast_1d(values.mask))[0]
        raise ValueError(f"{name} has masked (missing) values, the first in row {first[0]}")
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None


def is_missing(value: Any) -> bool:
    """Whether one element is None, NaN, NaT or pandas' NA."""
    if value is None:
        return True
    same = value == value
    return not (isinstance(same, (bool, np.bool_)) and same)


def as_floats(values: Any, name: str) -> Floats:
    """Return real numbers of any shape as float64. None and NA become NaN."""
    array = _as_real(as_array(values, name), name)
    return np.require(array, np.float64, ("C", "A"))


def as_vector(values: Any, name: str) -> Floats:
    """Return a number, a vector or a single column as a float64 vector."""
    array = as_floats(values, name)
    if array.ndim > 1 and array.shape[1:] != (1,):
        raise ValueError(f"{name} must be a vector, not an array of shape {array.shape}")
    return array.reshape(-1)


def as_offset(offset: Any, n_rows: int, n_predictors: int) -> Floats:
    """Return an offset as (n_rows, n_predictors). One number serves every row."""
    array = as_floats(offset, "offset")
    shape = (n_rows, n_predictors)
    if array.ndim == 0:
        return np.full(shape, array)
    if array.shape != shape and (n_predictors > 1 or array.shape != (n_rows,)):
        wanted = f"shape {shape}, a column for each class" if n_predictors > 1 else "a value each"
        raise ValueError(f"offset has shape {array.shape}, but the {n_rows} rows need {wanted}")
    return array.reshape(shape)


def total_offset(
    given: Floats | None, from_formula: Floats | None, kept: Indices | None, n_predictors: int
) -> Floats | None:
    """Add a formula's offset() terms, which cover the `kept` rows, to the offset argument."""
    if given is not None and kept is not None:
        given = given[kept]
    if from_formula is None:
        return given
    if n_predictors > 1:
        raise ValueError(
            "offset() in a formula has one column, but multinomial needs one for each class: "
            "use the offset argument"
        )
    return from_formula[:, None] + (0.0 if given is None else given)


def is_sparse(x: Any) -> bool:
    """Whether x is a SciPy sparse matrix or array, without importing SciPy to find out."""
    return hasattr(x, "tocsc")


def is_dask(x: Any) -> bool:
    return hasattr(type(x), "__dask_graph__")


def is_frame(x: Any) -> bool:
    """Whether x is a table of named columns from any data frame library."""
    return hasattr(type(x), "columns")


def has_names(x: Any) -> bool:
    """Whether this is a frame, a dict, records, or one row of a pandas frame."""
    if isinstance(x, np.ndarray):
        return x.dtype.names is not None
    if isinstance(x, list):
        return bool(x) and isinstance(x[0], Mapping)
    if is_frame(x) or (isinstance(x, Mapping) and not is_sparse(x)):
        return True
    return hasattr(x, "iloc") and any(isinstance(label, str) for label in x.index)


def as_matrix(x: Any, name: str = "x") -> _engine.Matrix:
    """Return the engine's view of a dense or sparse matrix."""
    stored = in_engine_storage(x, name)
    if isinstance(stored, np.ndarray):
        return _engine.Matrix.dense(stored)
    return _engine.Matrix.sparse(
        as_floats(stored.data, name),
        np.ascontiguousarray(stored.indices, dtype=np.int32),
        np.ascontiguousarray(stored.indptr, dtype=np.int32),
        stored.shape[0],
    )


def in_engine_storage(x: Any, name: str = "x") -> Any:
    """Return x as an array of a type that the engine reads, or as checked CSC."""
    if is_sparse(x):
        return _compressed_columns(x, name)
    array = as_array(x, name)
    _require_two_dimensions(array.shape, name)
    if array.dtype not in _READ_IN_PLACE or not array.flags.aligned:
        array = _readable(_as_real(array, name))
    return array


def _require_two_dimensions(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        hint = f"; for a single column, pass {name}.reshape(-1, 1)" if len(shape) == 1 else ""
        raise ValueError(f"{name} must be a 2-D matrix, but its shape is {shape}{hint}")


def _as_real(array: NDArray[Any], name: str) -> NDArray[Any]:
    """Return an array of bools, integers or floats."""
    kind = array.dtype.kind
    if kind in "biuf":
        return array
    if kind == "c":
        raise TypeError(f"{name} is complex, but must hold real numbers")
    if kind != "O":
        found = "text" if kind in "UST" else f"values of type {array.dtype}"
        raise TypeError(f"{name} is not numeric: it holds {found}")
    if all(issubclass(each, numbers.Real) for each in set(map(type, array.flat))):
        return array.astype(np.float64)
    return np.array([_real_element(value, name) for value in array.flat]).reshape(array.shape)


def _real_element(value: Any, name: str) -> float:
    if isinstance(value, (complex, np.complexfloating)):
        raise TypeError(f"{name} is complex, but must hold real numbers")
    if isinstance(value, (numbers.Number, np.bool_)):
        return float(value)  # type: ignore[arg-type]  # Decimal is a Number, though not Real.
    if not hasattr(value, "__len__") and is_missing(value):
        return np.nan
    raise TypeError(f"{name} is not numeric: it holds the {type(value).__name__} {value!r:.60}")


def _readable(array: NDArray[Any]) -> NDArray[Any]:
    """Return the same values in the narrowest type that the engine reads."""
    if array.dtype.kind == "b":
        view = array.view(np.uint8)  # True may be any byte but 0.
        return view if view.max(initial=0) <= 1 else array.astype(np.uint8)
    return array.astype(np.float32 if np.can_cast(array.dtype, np.float32) else np.float64)


def _compressed_columns(x: Any, name: str) -> Any:
    _require_two_dimensions(x.shape, name)
    if max(x.nnz, *x.shape) > MAX_INT32:
        raise ValueError(
            f"sparse {name} may have at most {MAX_INT32} rows, columns and stored values, "
            f"but has shape {x.shape} and {x.nnz} values"
        )
    columns = _checked_sparse(x, name).tocsc()
    if not columns.has_canonical_format:
        columns = columns.copy() if x.format == "csc" else columns
        columns.sum_duplicates()
    return columns


def _checked_sparse(x: Any, name: str) -> Any:
    """Return a new wrapper of x's arrays, whose indices SciPy's own kernels can safely follow.

    SciPy's checks and cached flags write to the wrapper, so they must not run on the caller's.
    """
    try:
        if x.format not in ("csc", "csr", "bsr"):
            entries = x.tocoo()
            return type(entries)((entries.data, (entries.row, entries.col)), shape=x.shape)
        wrapper = type(x)((x.data, x.indices, x.indptr), shape=x.shape)
        wrapper.check_format(full_check=True)
        if (np.diff(wrapper.indptr) < 0).any():  # SciPy skips this when the last pointer is 0.
            raise ValueError("indptr must not decrease")
    except ValueError as error:
        raise ValueError(f"{name} is a malformed sparse matrix: {error}") from None
    return wrapper
