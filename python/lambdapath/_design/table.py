"""One view of named columns, whether they come as a data frame, a dict or a record array."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._extras import require
from .._inputs import is_frame
from .values import Factor, Value, as_numbers, from_array, from_objects, listing


class Table(ABC):
    """Columns by name. Labels that are not text, such as 0, 1, 2, are named by str()."""

    def __init__(self, labels: Sequence[Any], n_rows: int, argument: str) -> None:
        self.names = list(map(str, labels))
        self.n_rows = n_rows
        self.argument = argument
        self._labels = dict(zip(self.names, labels, strict=True))
        self._read_columns: dict[str, Value] = {}
        if len(self._labels) < len(self.names):
            repeated = [name for name, count in Counter(self.names).items() if count > 1]
            raise ValueError(f"{argument} has more than one column named {listing(repeated)}")

    def __contains__(self, name: str) -> bool:
        return name in self._labels

    def require(self, names: Sequence[str]) -> None:
        if names != self.names and (absent := [name for name in names if name not in self._labels]):
            raise ValueError(
                f"{self.argument} has no column {listing(absent)}; "
                f"its columns are {listing(self.names)}"
            )

    def column(self, name: str) -> Value:
        if name not in self._read_columns:
            self.require([name])
            try:
                self._read_columns[name] = self._read(self._labels[name])
            except TypeError as error:
                raise TypeError(
                    f"column {name!r} of {self.argument} must hold one value in each row: {error}"
                ) from None
        return self._read_columns[name]

    def block(self, names: Sequence[str], *, copy: bool = False) -> NDArray[Any]:
        """Return numeric or boolean columns as a matrix: perhaps a view, unless `copy`."""
        matrix = np.empty((self.n_rows, len(names)), order="F")
        for index, name in enumerate(names):
            value = self.column(name)
            if isinstance(value, Factor) and (value.codes >= 0).any():
                raise ValueError(
                    f"column {name!r} of {self.argument} must be numeric, as it was in the fit, "
                    f"but holds {listing(value.labels)}"
                )
            matrix[:, index] = np.nan if isinstance(value, Factor) else as_numbers(value)
        return matrix

    @abstractmethod
    def non_numeric(self, *, allow_boolean: bool = False) -> set[str]:
        """The columns whose type does not show them to be numeric. None of them is read."""

    @abstractmethod
    def _read(self, label: Any) -> Value: ...


def as_table(data: Any, argument: str) -> Table:
    """Wrap `data`; `argument` is its name in messages."""
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        labels = dict.fromkeys(label for row in data for label in row)
        data = {label: [row.get(label) for row in data] for label in labels}
    if hasattr(data, "to_dict") and getattr(data, "ndim", None) == 1:
        data = data.to_dict()  # One row of a pandas frame.
    if isinstance(data, Mapping):
        return _DictTable(data, argument)
    if is_frame(data):
        return _FrameTable(data, argument)
    raise TypeError(
        f"{argument} must be a data frame or a dict of columns, not {type(data).__name__}"
    )


class _DictTable(Table):
    """A dict of arrays, lists or series. A single value serves every row."""

    def __init__(self, data: Mapping[Any, Any], argument: str) -> None:
        lengths = {label: len(cells) for label, cells in data.items() if _is_column(cells)}
        n_rows = max(lengths.values(), default=1)
        for label, length in lengths.items():
            if length != n_rows:
                raise ValueError(
                    f"column {label!r} of {argument} has {length} rows, but others have {n_rows}"
                )
        super().__init__(list(data), n_rows, argument)
        self._data = data

    def non_numeric(self, *, allow_boolean: bool = False) -> set[str]:
        kinds = "biuf" if allow_boolean else "iuf"
        return {
            name
            for name, cells in zip(self.names, self._data.values(), strict=True)
            if not (isinstance(cells, np.ndarray) and cells.dtype.kind in kinds)
        }

    def _read(self, label: Any) -> Value:
        cells = self._data[label]
        if not _is_column(cells):
            return from_objects([cells[()] if type(cells) is np.ndarray else cells] * self.n_rows)
        if isinstance(cells, np.ndarray):
            if cells.ndim > 1:
                raise TypeError(f"its shape is {cells.shape}")
            return from_array(cells)
        if hasattr(cells, "to_frame"):
            return _FrameTable(cells.to_frame(name="cells"), self.argument).column("cells")
        if hasattr(cells, "categories"):
            return from_objects(list(cells), list(cells.categories))
        return from_objects(list(cells))


def _is_column(cells: Any) -> bool:
    sized = hasattr(cells, "__len__") and getattr(cells, "ndim", 1) > 0
    return sized and not isinstance(cells, (str, bytes))


class _FrameTable(Table):
    """Any frame that narwhals reads.

    narwhals spends microseconds on each column, which on a wide frame is longer than the fit.
    So the names, types and numeric block of a pandas or polars frame are asked of it directly.
    """

    def __init__(self, frame: Any, argument: str) -> None:
        self._narwhals = narwhals = require("narwhals", "frames")
        self._is_pandas = narwhals.dependencies.is_pandas_dataframe(frame)
        self._is_direct = self._is_pandas or narwhals.dependencies.is_polars_dataframe(frame)
        try:
            self._frame = frame if self._is_direct else narwhals.from_native(frame, eager_only=True)
        except TypeError:
            raise TypeError(
                f"{argument} must be a data frame in memory, not {type(frame).__name__}; "
                "collect a lazy frame first"
            ) from None
        labels = self._frame.columns
        super().__init__(
            labels.to_numpy().tolist() if self._is_pandas else labels, len(self._frame), argument
        )

    def _series(self, label: Any) -> Any:
        return self._narwhals.from_native(self._frame[label], series_only=True)

    @cached_property
    def _types(self) -> tuple[list[Any], dict[Any, Any]]:
        """The type of each column, and narwhals' reading of each distinct type."""
        types = list(self._frame.dtypes if self._is_direct else self._frame.schema.values())
        examples = dict(zip(types, self._labels.values(), strict=True))
        return types, {each: self._series(label).dtype for each, label in examples.items()}

    def non_numeric(self, *, allow_boolean: bool = False) -> set[str]:
        types, readings = self._types
        others = {
            each
            for each, read in readings.items()
            if not (read.is_float() or read.is_integer() or (allow_boolean and read.is_boolean()))
        }
        return set(compress(self.names, map(others.__contains__, types))) if others else set()

    def block(self, names: Sequence[str], *, copy: bool = False) -> NDArray[Any]:
        others = self.non_numeric(allow_boolean=True)
        if not self._is_direct or (others and not others.isdisjoint(names)):
            return super().block(names)
        chosen = self._frame
        if names != self.names:
            self.require(names)
            labels = [self._labels[name] for name in names]
            if isinstance(labels[0], bool):  # pandas would read them as a mask.
                return super().block(names)
            chosen = chosen[labels]
        if not self._is_pandas:
            matrix: NDArray[Any] = chosen.to_numpy(writable=copy)
            return matrix if matrix.dtype.kind in "biuf" else super().block(names)
        types = set(chosen.dtypes)
        if all(isinstance(each, np.dtype) for each in types):
            matrix = np.asarray(chosen.to_numpy(np.result_type(np.float32, *types)))
            # Scattered columns, or those of several types, have already been copied.
            first = (self._frame[label].to_numpy() for label in chosen.columns[:1])
            shared = copy and any(np.may_share_memory(matrix, column) for column in first)
            return matrix.copy(order="K") if shared else matrix
        return np.asarray(chosen.to_numpy(np.float64, copy=copy, na_value=np.nan))

    def _read(self, label: Any) -> Value:
        series = self._series(label)
        dtype = series.dtype
        if dtype.is_float() or dtype.is_integer() or dtype.is_boolean():
            return from_array(series.to_numpy())
        # Only a pandas categorical and a polars Enum declare an order, in a series of levels.
        declared = getattr(getattr(series.to_native(), "dtype", None), "categories", None)
        if declared is not None and hasattr(declared, "to_list"):
            return from_objects(series.to_list(), declared.to_list())
        value = from_objects(series.to_list())
        if dtype == self._narwhals.Categorical and isinstance(value, Factor):
            return Factor(value.codes, value.levels)  # Sorted: polars' own order is first sight.
        return value
