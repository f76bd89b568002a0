"""The three kinds of value that a column or a formula's variable can have, as in R.

Numbers are a plain array in which NaN is missing; the others are Logical and Factor.
"""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._inputs import Floats, is_missing

Mask = NDArray[np.bool_]
LOGICAL_LEVELS = ("FALSE", "TRUE")


@dataclass(frozen=True, eq=False)
class Logical:
    """Truth values, held as 0, 1 or NaN."""

    values: Floats


@dataclass(frozen=True, eq=False)
class Factor:
    """Categories. Row i has levels[codes[i]], or is missing if its code is -1.

    kind: "text" for plain text, "factor" or "ordered" if the user declared categories, and
        otherwise the name of a type, such as date, that a model cannot use as it is.
    """

    codes: NDArray[np.intp]
    levels: Sequence[Any]
    kind: str = "factor"

    @property
    def labels(self) -> list[str]:
        return [label_of(level) for level in self.levels]

    def with_levels(self, levels: Sequence[Any]) -> Factor:
        """Recode to `levels`, matched by label. Any other value becomes missing."""
        position = {label_of(level): code for code, level in enumerate(levels)}
        codes = np.array([*(position.get(label, -1) for label in self.labels), -1])
        return Factor(codes[self.codes], levels, self.kind)

    def without_unused_levels(self) -> Factor:
        counts = np.bincount(np.ravel(self.codes) + 1, minlength=len(self.levels) + 1)
        return self.with_levels([self.levels[code] for code in np.flatnonzero(counts[1:]).tolist()])


type Value = NDArray[Any] | Logical | Factor


def label_of(level: Any) -> str:
    """Return the text by which a level is named and matched: 1, 1.0 and "1" are one level."""
    if isinstance(level, (bool, np.bool_)):
        return LOGICAL_LEVELS[int(level)]
    if isinstance(level, (float, np.floating)):
        number = float(level) + 0.0  # -0 is 0.
        return f"{number:.15g}" if abs(number) < 1e15 else f"{number:.0f}"
    return level.decode(errors="backslashreplace") if isinstance(level, bytes) else str(level)


def from_array(array: NDArray[Any]) -> Value:
    """Read a 1-D array of any element type, masked or not."""
    if isinstance(array, np.ma.MaskedArray) or array.dtype.kind not in "biuf":
        cells = array.astype("M8[us]") if array.dtype.kind == "M" else array
        return from_objects(list(cells) if array.dtype.kind == "m" else cells.tolist())
    return Logical(array.astype(np.float64)) if array.dtype.kind == "b" else array


def from_objects(cells: Sequence[Any], declared: Sequence[Any] | None = None) -> Value:
    """Read Python objects. With `declared` levels the result is a factor in their order."""
    distinct = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    codes = np.fromiter(map(distinct.__getitem__, cells), np.intp, len(cells))
    absent = np.array([is_missing(cell) for cell in distinct], dtype=bool)
    present = [cell for cell, gap in zip(distinct, absent, strict=True) if not gap]
    codes = np.where(absent, -1, np.cumsum(~absent) - 1)[codes]
    if declared is not None:
        position = {level: code for code, level in enumerate(declared)}
        return Factor(np.array([*map(position.__getitem__, present), -1])[codes], declared)
    types = set(map(type, present))
    if types and types <= {bool, np.bool_}:
        return Logical(np.array([*present, np.nan], np.float64)[codes])
    other = [each for each in types if not _is_real(each) and not issubclass(each, (str, bytes))]
    if other or not all(map(_is_real, types)):
        kind = min(each.__name__ for each in other) if other else "text"
        return sorted_by_label(Factor(codes, present, kind))
    if not absent.any() and all(issubclass(each, numbers.Integral) for each in types):
        whole = np.array(present)
        if whole.dtype.kind in "iu":
            return np.asarray(whole[codes])  # Identifiers above 2^53 stay distinct.
    return np.asarray(np.array([*present, np.nan], np.float64)[codes])


def _is_real(cell_type: type) -> bool:
    unreal = (complex, np.complexfloating, np.timedelta64)
    return issubclass(cell_type, (numbers.Number, np.bool_)) and not issubclass(cell_type, unreal)


def sorted_by_label(factor: Factor) -> Factor:
    """Order the levels by the code points of their labels, as R does in the C locale."""
    levels = dict(zip(factor.labels, factor.levels, strict=True))
    return factor.with_levels([levels[label] for label in sorted(levels)])


def as_numbers(value: Any) -> Floats:
    """Return numbers or truth values as float64, so that integer arithmetic cannot overflow."""
    if isinstance(value, (Factor, str)):
        raise ValueError("numbers are needed, but it holds text or categories")
    if isinstance(value, list):
        raise ValueError("c() cannot stand for a column")
    return np.asarray(value.values if isinstance(value, Logical) else value, np.float64)


def as_factor(value: Any) -> Factor:
    """Return any value as categories. Numbers are sorted by size."""
    if isinstance(value, Factor):
        return value
    if isinstance(value, str):
        return Factor(np.zeros((), np.intp), [value], "text")
    if isinstance(value, (Logical, bool)):
        return Factor(np.nan_to_num(as_numbers(value), nan=-1).astype(np.intp), [False, True])
    array = value if isinstance(value, np.ndarray) else as_numbers(value)
    distinct, codes = np.unique(array, return_inverse=True)
    if distinct.dtype in (np.float32, np.float16):
        distinct = distinct.astype(str).astype(np.float64)  # 0.1 is not 0.100000001490116.
    levels = {label_of(level): level for level in distinct.tolist() if not is_missing(level)}
    return Factor(codes.reshape(array.shape), distinct.tolist()).with_levels(list(levels.values()))


def missing_rows(value: Value) -> Mask:
    if isinstance(value, Factor):
        return value.codes < 0
    missing: Mask = np.isnan(value.values if isinstance(value, Logical) else value)
    return np.asarray(missing.any(axis=1)) if missing.ndim == 2 else missing


def take_rows(value: Value, rows: NDArray[Any] | None) -> Value:
    if rows is None:
        return value
    if isinstance(value, Factor):
        return replace(value, codes=value.codes[rows])
    return Logical(value.values[rows]) if isinstance(value, Logical) else value[rows]


def listing(items: Sequence[Any]) -> str:
    """Quote the first few items, for a message."""
    return ", ".join(map(repr, items[:8])) + (", ..." if len(items) > 8 else "")
