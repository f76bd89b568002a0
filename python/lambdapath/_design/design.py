"""A Design: how the columns of a table become the columns of x, at the fit and ever after."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._inputs import Floats, Indices
from .expressions import blaming, evaluate
from .matrix import Part, assemble
from .operations import known_levels, orthogonal_polynomials, polynomial_recurrence
from .syntax import Expression, columns_in
from .table import Table, as_table
from .values import (
    LOGICAL_LEVELS,
    Factor,
    Logical,
    Mask,
    Value,
    as_numbers,
    listing,
    missing_rows,
    take_rows,
)
lazy from .saved import design_from_json, design_to_json

CODINGS = ("numeric", "indicators", "treatment", "polynomial")


class Variable(NamedTuple):
    """One input of the terms.

    label: its text in the formula, or the column's name.
    levels: the labels of its categories, the reference first; None for numbers.
    width: for numbers, how many columns it has if it is a matrix, as poly() is; else None.
    """

    label: str
    expression: Expression
    levels: tuple[str, ...] | None = None
    width: int | None = None


class Term(NamedTuple):
    """The product of variables, each with one of CODINGS. The first one's columns vary fastest."""

    parts: tuple[tuple[Variable, str], ...]

    @property
    def label(self) -> str:
        return ":".join(variable.label for variable, _ in self.parts)

    @property
    def width(self) -> int:
        return prod(len(_suffixes(*part)) for part in self.parts)

    @property
    def names(self) -> list[str]:
        names = [[part[0].label + end for end in _suffixes(*part)] for part in self.parts]
        return [":".join(reversed(chosen)) for chosen in product(*reversed(names))]


class Block(NamedTuple):
    """A run of numeric columns used as they are. Each is a term, but they are read as one."""

    columns: list[str]
    names: list[str]

    @property
    def width(self) -> int:
        return len(self.columns)


def _suffixes(variable: Variable, coding: str) -> Sequence[str]:
    if variable.levels is None:
        width = variable.width or 1
        return [str(k + 1) for k in range(width)] if width > 1 else [""]
    if coding == "polynomial":
        return ["." + "LQC"[k - 1] if k <= 3 else f"^{k}" for k in range(1, len(variable.levels))]
    return variable.levels[1:] if coding == "treatment" else variable.levels


@dataclass(frozen=True, eq=False)
class Rows:
    """The complete rows of a table, as numbers.

    x: a dense array, which may be a view of the table, or a CSC array. It has no intercept.
    offset: the sum of the formula's offset() terms, or None.
    kept: the positions of these rows in the table, or None if no row was left out.
    n_rows: the number of rows in the table.
    """

    x: Any
    offset: Floats | None
    kept: Indices | None
    n_rows: int

    def spread(self, results: NDArray[Any]) -> NDArray[Any]:
        """Return a result for each row of the table: NaN, or None among text, if left out."""
        if self.kept is None:
            return results
        is_numeric = results.dtype.kind in "iuf"
        spread = np.full((self.n_rows, *results.shape[1:]), np.nan if is_numeric else None)
        spread[self.kept] = results
        return spread


@dataclass(frozen=True, eq=False)
class Design:
    """The recipe for x.

    formula: its text, or None for a plain frame, in which a missing value is an error.
    intercept: False if the formula removes it. x never has a column for it.
    """

    terms: tuple[Term | Block, ...]
    offsets: tuple[Variable, ...] = ()
    intercept: bool = True
    formula: str | None = None

    @cached_property
    def names(self) -> list[str]:
        """The names of the columns of x."""
        return [name for term in self.terms for name in term.names]

    @cached_property
    def variables(self) -> list[Variable]:
        """The variables of the terms, other than the columns of blocks, and the offsets."""
        terms = [term for term in self.terms if isinstance(term, Term)]
        parts = {variable.label: variable for term in terms for variable, _ in term.parts}
        return [*parts.values(), *self.offsets]

    @cached_property
    def inputs(self) -> list[str]:
        """The columns that a table must have."""
        return list(dict.fromkeys(name for _, _, inputs in self.spans() for name in inputs)) + [
            name for offset in self.offsets for name in columns_in(offset.expression)
        ]

    def spans(self) -> Iterator[tuple[str, range, list[str]]]:
        """Yield each term's label, its columns of x, and the table's columns that it reads."""
        start = 0
        for term in self.terms:
            if isinstance(term, Block):
                for index, (name, column) in enumerate(zip(term.names, term.columns, strict=True)):
                    yield name, range(start + index, start + index + 1), [column]
            else:
                inputs = columns_in(("c", *(variable.expression for variable, _ in term.parts)))
                yield term.label, range(start, start + term.width), inputs
            start += term.width

    def columns_of(self, name: str, argument: str = "an option") -> list[int]:
        """Return the columns of x that `name` stands for; `argument` is its source, for errors.

        It may name a term ("Sex", "Sex:Age"), else a column of x ("Sexmale"), else a column of
        the table, which stands for every term computed from that column alone.
        """
        for meanings in self._meanings:
            if name in meanings:
                return meanings[name]
        raise ValueError(
            f"{argument} names {name!r}, which is not a column or term of the model; "
            f"the columns are {listing(self.names)}"
        )

    @cached_property
    def _meanings(self) -> tuple[dict[str, list[int]], ...]:
        terms: dict[str, list[int]] = {}
        columns: dict[str, list[int]] = {}
        inputs: dict[str, list[int]] = {}
        for label, span, read in self.spans():
            terms[label] = list(span)
            if len(read) == 1:
                inputs.setdefault(read[0], []).extend(span)
        for index, name in enumerate(self.names):
            columns.setdefault(name, []).append(index)
        return terms, columns, inputs

    def transform(self, data: Any, argument: str = "newx") -> Rows:
        """Encode new data, matching its columns by name."""
        table = as_table(data, argument)
        table.require(self.inputs)
        reading = Reading(table, strict=self.formula is None)
        for variable in self.variables:
            reading.add_variable(variable.label, variable.expression)
        for term in self.terms:
            if isinstance(term, Block):
                reading.add_block(term)
        return self.encode(reading)

    def encode(self, reading: Reading) -> Rows:
        """Encode the complete rows of a table whose variables have all been read."""
        kept = reading.kept()
        values = {each.label: reading.checked_value(each, kept) for each in self.variables}
        terms = [
            [Part(reading.checked_block(term, kept), None, term.width)]
            if isinstance(term, Block)
            else [_part(values[variable.label], coding) for variable, coding in term.parts]
            for term in self.terms
        ]
        n_rows = reading.table.n_rows
        x = assemble(terms, n_rows if kept is None else len(kept), self.terms)
        offsets = [as_numbers(values[offset.label]) for offset in self.offsets]
        return Rows(x, np.sum(offsets, axis=0) if offsets else None, kept, n_rows)

    def to_json(self) -> dict[str, Any]:
        """Return the design as lists, dicts, text and finite numbers."""
        return design_to_json(self)

    @staticmethod
    def from_json(saved: Mapping[str, Any]) -> Design:
        """Rebuild a design, or raise ValueError. No text is parsed or run."""
        return design_from_json(saved)


def _part(value: Value, coding: str) -> Part:
    if not isinstance(value, Factor):
        matrix = as_numbers(value)
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        return Part(matrix, None, matrix.shape[1])
    n_levels = len(value.levels)
    if coding == "polynomial":
        scores = np.arange(n_levels, dtype=np.float64)
        contrasts = orthogonal_polynomials(scores, *polynomial_recurrence(scores, n_levels - 1))
        return Part(contrasts[value.codes], None, n_levels - 1)
    dropped = int(coding == "treatment")
    return Part(None, value.codes - dropped, n_levels - dropped)


def _is_zero_or_one(value: Value) -> bool:
    return isinstance(value, np.ndarray) and bool(np.isin(value[~np.isnan(value)], (0, 1)).all())


class Reading:
    """The values of a design's variables in one table, and the rows in which any is missing."""

    def __init__(self, table: Table, *, strict: bool) -> None:
        self.table = table
        self.values: dict[str, Value] = {}
        self.missing: dict[str, Mask] = {}
        self._strict = strict
        self._blocks: dict[str, NDArray[Any]] = {}
        self._undefined: dict[str, Mask] = {}

    def add_variable(self, label: str, expression: Expression) -> Value:
        self.table.require(columns_in(expression))
        with blaming(label):
            value: Value = evaluate(expression, self.table)
            if not isinstance(value, (Factor, Logical, np.ndarray)) or not np.ndim(
                missing := missing_rows(value)
            ):
                raise ValueError("it is a constant, but needs a value for each row")
        if not isinstance(value, Factor) and missing.any():
            # log(-1) is a mistake, not a gap in the data: it must not quietly cost a row.
            gaps = [missing_rows(self.table.column(name)) for name in columns_in(expression)]
            missing = missing & np.any(gaps, axis=0)
        self.add_missing(label, missing)
        self.values[label] = value
        return value

    def add_block(self, block: Block, *, copy: bool = False) -> None:
        matrix = self._blocks[block.columns[0]] = self.table.block(block.columns, copy=copy)
        with np.errstate(all="ignore"):
            suspects = np.flatnonzero(~np.isfinite(np.einsum("ij->j", matrix)))
        for index in suspects:
            self.add_missing(block.names[index], np.isnan(matrix[:, index]))
            self._undefined[block.names[index]] = np.isinf(matrix[:, index])

    def add_missing(self, label: str, missing: Mask) -> None:
        if not missing.any():
            return
        if self._strict:
            raise ValueError(
                f"column {label!r} of {self.table.argument} has missing values (NaN or null), the "
                f"first in row {missing.argmax()}. Fill them in, or use a formula, which leaves "
                "incomplete rows out"
            )
        self.missing[label] = missing

    def kept(self) -> Indices | None:
        if not self.missing:
            return None
        incomplete = np.zeros(self.table.n_rows, dtype=bool)
        for missing in self.missing.values():
            incomplete |= missing
        return np.flatnonzero(~incomplete)

    def checked_block(self, block: Block, kept: Indices | None) -> NDArray[Any]:
        if self._undefined:
            for name in filter(self._undefined.__contains__, block.names):
                self._refuse_rows(name, self._undefined[name], kept)
        matrix = self._blocks[block.columns[0]]
        return matrix if kept is None else matrix[kept]

    def checked_value(self, variable: Variable, kept: Indices | None) -> Value:
        """Return the kept rows of a variable: finite numbers, or a factor of known levels."""
        value = self.values[variable.label]
        if variable.levels == LOGICAL_LEVELS and _is_zero_or_one(value):
            value = Logical(as_numbers(value))
        with blaming(variable.label):
            if variable.levels is not None and not isinstance(value, Logical):
                return known_levels(take_rows(value, kept), variable.levels)
            is_empty = isinstance(value, Factor) and missing_rows(value).all()
            numbers = np.full(self.table.n_rows, np.nan) if is_empty else as_numbers(value)
            if variable.width != (numbers.shape[1] if numbers.ndim == 2 else None):
                raise ValueError("it has a different number of columns than in the fit")
        finite = np.isfinite(numbers if variable.width else numbers[:, None])
        self._refuse_rows(variable.label, np.asarray(~finite.all(axis=1)), kept)
        if variable.levels is None:
            return take_rows(numbers, kept)
        with blaming(variable.label):
            return known_levels(take_rows(value, kept), variable.levels)

    def _refuse_rows(self, label: str, undefined: Mask, kept: Indices | None) -> None:
        rows = np.flatnonzero(undefined) if kept is None else kept[undefined[kept]]
        if len(rows):
            raise ValueError(
                f"{label} must be finite, but is infinite or undefined in {len(rows)} of the rows "
                f"of {self.table.argument}, first in row {rows[0]}"
            )
