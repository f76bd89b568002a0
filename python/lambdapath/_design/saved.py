"""A Design as JSON. docs/formulas.md describes the format.

Loading checks every expression against the closed set of OPERATIONS. Labels and the formula's
text are kept for display only, and are never parsed.
"""

import inspect
import math
from collections.abc import Mapping
from typing import Any

from .design import CODINGS, Block, Design, Term, Variable
from .operations import OPERATIONS
from .syntax import Expression


def design_to_json(design: Design) -> dict[str, Any]:
    positions = {variable.label: index for index, variable in enumerate(design.variables)}
    return {
        "formula": design.formula,
        "intercept": design.intercept,
        "variables": [
            {
                "label": variable.label,
                "expression": _checked(variable.expression, list),
                "levels": None if variable.levels is None else list(variable.levels),
                "width": variable.width,
            }
            for variable in design.variables
        ],
        "terms": [
            {"columns": list(term.columns), "names": list(term.names)}
            if isinstance(term, Block)
            else {"product": [[positions[each.label], coding] for each, coding in term.parts]}
            for term in design.terms
        ],
        "offsets": [positions[offset.label] for offset in design.offsets],
    }


def design_from_json(saved: Mapping[str, Any]) -> Design:
    try:
        variables = dict(enumerate(map(_variable, _typed(saved["variables"], list))))
        if len({variable.label for variable in variables.values()}) < len(variables):
            raise ValueError("two variables have the same label")
        return Design(
            tuple(_term(term, variables) for term in _typed(saved["terms"], list)),
            tuple(variables[index] for index in _typed(saved["offsets"], list)),
            _typed(saved["intercept"], bool),
            None if saved["formula"] is None else _typed(saved["formula"], str),
        )
    except KeyError as error:
        raise ValueError(f"the saved design is not valid: it lacks {error}") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"the saved design is not valid: {error}") from None


def _checked(expression: Expression, container: type) -> Expression:
    """Return the expression built of `container`s, if it lies within the closed set."""
    if expression is None or isinstance(expression, (str, bool)):
        return expression
    if isinstance(expression, (int, float)) and abs(expression) < math.inf:
        return float(expression)
    if not isinstance(expression, (list, tuple)):
        raise ValueError(f"a saved model cannot hold the constant {expression!r:.60}")
    operation, *arguments = expression
    if operation == "column":
        (name,) = arguments
        return container((operation, _typed(name, str)))
    if operation not in OPERATIONS:
        raise ValueError(f"a saved model cannot hold the operation {operation!r:.60}")
    inspect.signature(OPERATIONS[operation]).bind(*arguments)
    return container((operation, *(_checked(argument, container) for argument in arguments)))


def _typed[T](value: Any, expected: type[T]) -> T:
    if not isinstance(value, expected):
        raise ValueError(f"{value!r:.60} should be of type {expected.__name__}")
    return value


def _texts(values: Any) -> list[str]:
    if not _typed(values, list):
        raise ValueError("a list of names is empty")
    return [_typed(value, str) for value in values]


def _variable(saved: Mapping[str, Any]) -> Variable:
    levels, width = saved["levels"], saved["width"]
    if levels is not None and len(set(levels := tuple(_texts(levels)))) < len(levels):
        raise ValueError("a level is repeated")
    if width is not None and not 1 <= _typed(width, int) <= 100:
        raise ValueError(f"a variable has the width {width}")
    expression = _checked(saved["expression"], tuple)
    return Variable(_typed(saved["label"], str), expression, levels, width)


def _term(saved: Mapping[str, Any], variables: Mapping[int, Variable]) -> Term | Block:
    if "columns" in saved:
        block = Block(_texts(saved["columns"]), _texts(saved["names"]))
        if len(block.columns) != len(block.names):
            raise ValueError("a term has different numbers of columns and names")
        return block
    parts = tuple((variables[index], coding) for index, coding in saved["product"])
    for variable, coding in parts:
        if coding not in CODINGS or (coding == "numeric") != (variable.levels is None):
            raise ValueError(f"{variable.label} cannot have the coding {coding!r:.60}")
    if not parts:
        raise ValueError("a term is empty")
    return Term(parts)
