"""Learning a Design from the data of a fit: the levels of each factor, and how each is coded."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np

from .._extras import require
from .._inputs import Floats, Indices, as_vector
from .design import Block, Design, Reading, Rows, Term, Variable
from .expressions import bind, blaming
from .syntax import Expression, deparse, is_call, parse, quote_name
from .table import Table, as_table
from .terms import TermKey, Terms, expand
from .values import LOGICAL_LEVELS, Factor, Logical, Value, listing, take_rows

# Plain text with more levels than this is refused if it looks like numbers or identifiers.
MANY_LEVELS = 30
# Only the names of this many columns take gigabytes.
MAX_COLUMNS = 10_000_000
_NUMBER = re.compile(r"[\s$€£+-]*[.,]?\d[\d.,]*([eE][+-]?\d+)?[\s%]*").fullmatch


@dataclass(frozen=True, eq=False)
class ModelFrame(Rows):
    """The complete rows of a formula's data.

    y: the response, ready for encode_response.
    weights: the kept rows of the weights given, or None.
    missing: the number of rows in which each incomplete variable is missing.
    """

    y: Any
    weights: Floats | None
    design: Design
    missing: dict[str, int]

    @property
    def n_dropped(self) -> int:
        return 0 if self.kept is None else self.n_rows - len(self.kept)


def from_frame(frame: Any, argument: str = "x") -> tuple[Any, Design]:
    """Return (x, design) for all the columns of a frame, with one indicator for each level.

    A frame of numbers costs at most one copy, and none if it already holds one array.
    """
    table = _training_table(frame, argument)
    others = table.non_numeric(allow_boolean=True)
    factors = {name for name in others if isinstance(table.column(name), Factor)}
    reading = Reading(table, strict=True)
    terms: list[Term | Block] = []
    for is_factor, names in groupby(table.names, factors.__contains__):
        if not is_factor:
            columns = list(names)
            terms.append(block := Block(columns, columns))
            reading.add_block(block)
            continue
        for name in names:
            value = reading.add_variable(name, ("column", name))
            terms.append(Term(((_variable(name, ("column", name), value), "indicators"),)))
    design = Design(tuple(terms))
    return design.encode(reading).x, design


def from_formula(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    weights: Any = None,
    contrasts: bool = False,
    argument: str = "data",
) -> ModelFrame:
    """Evaluate an R formula on the complete rows of `data`.

    weights: None, the name of a column, or a value for each row of `data`.
    contrasts: True builds R's model matrix for glm, which keeps it, so it never is a view of
        `data`. False gives one indicator for each level.
    """
    if not isinstance(formula, str):
        raise TypeError(f'formula must be text such as "y ~ a + b", not {type(formula).__name__}')
    table = _training_table(data, argument)
    try:
        terms = expand(parse(formula), table.names)
    except RecursionError:
        raise ValueError("formula is nested too deeply") from None
    reading = Reading(table, strict=False)
    responses = _read_response(terms.response, reading)
    if isinstance(weights, str):
        responses[weights] = ("column", weights)
        reading.add_variable(weights, responses[weights])
    design = _learn(formula, terms, reading, contrasts=contrasts)
    rows = design.encode(reading)
    if contrasts and len(design.terms) == 1 and isinstance(design.terms[0], Term):
        rows = replace(rows, x=rows.x.copy())
    return ModelFrame(
        **vars(rows),
        y=_response(terms.response, responses, reading, family),
        weights=_weights(weights, reading, rows.kept),
        design=design,
        missing={label: int(missing.sum()) for label, missing in reading.missing.items()},
    )


def _training_table(data: Any, argument: str) -> Table:
    table = as_table(data, argument)
    if not table.names or not table.n_rows:
        raise ValueError(f"{argument} has no {'rows' if table.names else 'columns'}")
    return table


def _read(parsed: Expression, reading: Reading) -> tuple[str, Expression]:
    """Bind and evaluate a variable of the formula; return its label and bound expression."""
    label = deparse(parsed)
    with blaming(label):
        expression = bind(parsed, reading.table)
    reading.add_variable(label, expression)
    return label, expression


def _response_columns(response: Expression) -> list[Expression]:
    columns = response[1:] if is_call(response, "cbind") else [response]
    return [column[2] if is_call(column, "=") else column for column in columns]


def _read_response(response: Expression, reading: Reading) -> dict[str, Expression]:
    return dict(_read(column, reading) for column in _response_columns(response))


def _response(response: Expression, bound: dict[str, Any], reading: Reading, family: str) -> Any:
    pandas = require("pandas", "frames")  # formulaic depends on it.
    kept = reading.kept()
    labels = [deparse(column) for column in _response_columns(response)]
    value = take_rows(reading.values[labels[0]], kept)
    if len(labels) == 1 and isinstance(value, Factor):
        if family in ("gaussian", "poisson"):
            raise ValueError(
                f"the response {labels[0]} holds text or categories, but family={family!r} needs "
                'numbers; for two classes use family="binomial"'
            )
        return pandas.Categorical.from_codes(value.codes, value.levels)
    columns = [reading.checked_value(Variable(label, bound[label]), kept) for label in labels]
    if len(labels) == 1:
        return value.values.astype(bool) if isinstance(value, Logical) else value
    if family == "multinomial":
        return pandas.DataFrame(np.array(columns).T, columns=labels)
    if family != "binomial" or len(labels) != 2:
        raise ValueError(
            f'the response {deparse(response)} needs family="binomial" and the form '
            "cbind(successes, failures)"
        )
    return np.array(columns[::-1]).T  # encode_response takes the event second.


def _weights(weights: Any, reading: Reading, kept: Indices | None) -> Floats | None:
    if weights is None:
        return None
    if isinstance(weights, str):
        return as_vector(reading.checked_value(Variable(weights, None), kept), "weights")
    vector = as_vector(weights, "weights")
    if len(vector) != reading.table.n_rows:
        raise ValueError(
            f"weights has {len(vector)} values, but {reading.table.argument} has "
            f"{reading.table.n_rows} rows"
        )
    return vector if kept is None else vector[kept]


def _learn(formula: str, terms: Terms, reading: Reading, *, contrasts: bool) -> Design:
    """Read every variable, then learn the levels and the codings on the complete rows."""
    others = reading.table.non_numeric()
    plain: dict[TermKey, str] = {
        (index,): each[1]
        for index, each in enumerate(terms.variables)
        if each[0] == "column" and each[1] not in others
    }
    layout: list[Block | TermKey] = []
    for is_plain, keys in groupby(terms.keys, plain.__contains__):
        if is_plain:
            columns = list(map(plain.__getitem__, keys))
            layout.append(block := Block(columns, list(map(quote_name, columns))))
            reading.add_block(block, copy=contrasts and len(columns) == len(terms.keys))
        else:
            layout += keys
    used = sorted({index for key in layout if not isinstance(key, Block) for index in key})
    bound = {index: _read(terms.variables[index], reading) for index in used}
    offsets = tuple(Variable(*_read(offset, reading)) for offset in terms.offsets)
    kept = reading.kept()
    if kept is not None and not len(kept):
        raise ValueError(
            f"{reading.table.argument} has no complete row: values are missing in "
            f"{listing(list(reading.missing))}"
        )
    values = {index: take_rows(reading.values[label], kept) for index, (label, _) in bound.items()}
    variables = {index: _variable(*bound[index], values[index]) for index in used}
    coder = _Coder(terms, variables, values, contrasts=contrasts)
    built = tuple(each if isinstance(each, Block) else coder.term(each) for each in layout)
    if (width := sum(term.width for term in built)) > MAX_COLUMNS:
        raise ValueError(f"formula expands to {width} columns, but the limit is {MAX_COLUMNS}")
    return Design(built, offsets, terms.intercept, formula)


def _variable(label: str, expression: Expression, value: Value) -> Variable:
    if isinstance(value, Logical):
        return Variable(label, expression, LOGICAL_LEVELS)
    if not isinstance(value, Factor):
        return Variable(label, expression, None, value.shape[1] if value.ndim == 2 else None)
    levels = value.without_unused_levels().labels
    if value.kind not in ("text", "factor", "ordered"):
        raise TypeError(
            f"column {label!r} holds values of type {value.kind}, which are neither numbers nor "
            "categories. Convert it to one of them, or leave it out"
        )
    if value.kind == "text" and is_call(expression, "column"):
        _refuse_disguised_text(label, levels, len(value.codes))
    return Variable(label, expression, tuple(levels))


def _refuse_disguised_text(label: str, levels: Sequence[str], n_rows: int) -> None:
    if len(levels) <= MANY_LEVELS:
        return
    others = [level for level in levels if not _NUMBER(level)]
    if len(others) <= len(levels) // 10:
        cause = f"numbers stored as text{f' (but for {listing(others)})' if others else ''}"
        remedy = "Convert it to numbers"
    elif len(levels) > n_rows / 2:
        cause, remedy = "row identifiers", "Leave it out"
    else:
        return
    raise ValueError(
        f"column {label!r} has {len(levels)} different values in {n_rows} rows, and looks like "
        f"{cause}. {remedy}; or, for an indicator of each value, give it a categorical type or "
        "wrap it in factor() in a formula"
    )


class _Coder:
    """Chooses the coding of each variable in each term, by the rules of R's model.matrix."""

    def __init__(
        self,
        terms: Terms,
        variables: dict[int, Variable],
        values: dict[int, Value],
        *,
        contrasts: bool,
    ) -> None:
        self._variables, self._values, self._contrasts = variables, values, contrasts
        self._owes_intercept = not terms.intercept
        self._keys = terms.keys
        self._positions: dict[TermKey, int] = {}

    def term(self, key: TermKey) -> Term:
        """Terms must be asked for in order."""
        return Term(tuple((self._variables[index], self._coding(index, key)) for index in key))

    def _coding(self, index: int, key: TermKey) -> str:
        variable, value = self._variables[index], self._values[index]
        if variable.levels is None:
            return "numeric"
        if self._contrasts and len(variable.levels) < 2:
            raise ValueError(
                f"{variable.label} has only the level {variable.levels[0]!r} in the rows used, "
                "but a factor needs two or more"
            )
        is_first, self._owes_intercept = self._owes_intercept, False
        if isinstance(value, Factor) and not self._contrasts:
            return "indicators"
        if is_first or not self._has_margin(key, index):
            return "indicators"
        return "polynomial" if getattr(value, "kind", None) == "ordered" else "treatment"

    def _has_margin(self, key: TermKey, index: int) -> bool:
        """Whether the term without this variable is the intercept, or part of an earlier term."""
        margin = tuple(other for other in key if other != index)
        if not margin:
            return True
        self._positions = self._positions or {each: at for at, each in enumerate(self._keys)}
        return margin in self._positions or any(
            set(margin).issubset(earlier) for earlier in self._keys[: self._positions[key]]
        )
