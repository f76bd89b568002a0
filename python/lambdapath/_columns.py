"""Options that address the columns of x, by position or by name."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _engine
from ._inputs import Floats, as_integer, as_number, as_vector
lazy from ._design import Design

# A dataclass evaluates the types of its fields, which would import Design. An alias does not.
type OptionalDesign = Design | None

_MAX_NAMES_SHOWN = 10


@dataclass(frozen=True)
class Columns:
    """The columns of a matrix: how many, and the design that names them, if any."""

    count: int
    design: OptionalDesign

    def values(self, given: Any, option: str, default: float) -> Floats:
        """Return a vector, or a mapping from some columns to their values, as a vector."""
        if not (isinstance(given, Mapping) or self._is_named_series(given)):
            return as_vector(given, option)
        values = np.full(self.count, default)
        chosen = [(self._positions(key, option), key, value) for key, value in given.items()]
        # One level of a categorical overrides the whole column, whichever comes first.
        for positions, key, value in sorted(chosen, key=lambda each: -len(each[0])):
            values[positions] = as_number(value, f"{option}[{key!r}]")
        return values

    def selection(self, given: Any, option: str) -> list[int]:
        """Return the positions of one column, several columns or a boolean mask."""
        if callable(given):
            raise TypeError(f"{option} must list columns; it cannot be a function")
        if isinstance(given, Mapping) or (self._is_named_series(given) and given.dtype == bool):
            return np.flatnonzero(self.values(given, option, 0.0)).tolist()
        given = given.tolist() if isinstance(given, np.ndarray) else given
        keys = (
            list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        )
        if keys and all(isinstance(key, (bool, np.bool_)) for key in keys):
            if len(keys) != self.count:
                raise ValueError(
                    f"{option} is a mask of {len(keys)} values, but x has {self.count} columns"
                )
            return np.flatnonzero(keys).tolist()
        return [position for key in keys for position in self._positions(key, option)]

    def name_in(self, error: _engine.InputError) -> None:
        """Add to an engine error's message the names of the columns at fault."""
        if self.design is None or not error.columns:
            return
        names = self.design.names
        shown = [f"column {j} is {names[j]!r}" for j in error.columns[:_MAX_NAMES_SHOWN]]
        more = ", ..." if len(error.columns) > _MAX_NAMES_SHOWN else ""
        error.args = (f"{error} ({', '.join(shown)}{more})",)

    def _is_named_series(self, given: Any) -> bool:
        """Whether this is a pandas Series indexed by names, whose order must not matter."""
        return (
            self.design is not None
            and hasattr(given, "items")
            and any(isinstance(key, str) for key, _ in given.items())
        )

    def _positions(self, key: Any, option: str) -> list[int]:
        if not isinstance(key, str):
            position = as_integer(key, f"a column in {option}")
            if not 0 <= position < self.count:
                raise ValueError(
                    f"{option} holds column {position}, but x has columns 0 to {self.count - 1}"
                )
            return [position]
        if self.design is None:
            raise ValueError(
                f"{option} names the column {key!r}, but x has no column names: "
                "give positions, or pass a data frame as x"
            )
        return self.design.columns_of(key, option)
