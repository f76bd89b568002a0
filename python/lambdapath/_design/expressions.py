"""From a parsed variable to one that can be evaluated on any data, saved and loaded.

A bound expression uses only OPERATIONS, with arguments by position. Whatever depends on the data
as a whole, such as a mean or a set of levels, is replaced by its value in the fit's data. So the
prediction for a row never depends on the rows beside it.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._inputs import Floats
from .operations import OPERATIONS, polynomial_recurrence
from .syntax import Expression, is_call
from .table import Table
from .values import Factor, as_factor, as_numbers, label_of, listing

_CONSTANTS = {"T": True, "F": False, "NULL": None, "pi": np.pi, "Inf": ("Inf",)}
_ARGUMENT_NAMES = {"from": "start", "include.lowest": "include_lowest", "na.rm": "na_rm"}
_SUMMARIES: dict[str, Callable[[Floats], Any]] = {
    "mean": np.mean,
    "median": np.median,
    "sd": lambda x: np.std(x, ddof=1),
    "min": np.min,
    "max": np.max,
}


@contextmanager
def blaming(label: str) -> Iterator[None]:
    """Name the variable in any error that its evaluation raises."""
    try:
        with np.errstate(all="ignore"):  # What is not finite is refused later, with its row.
            yield
    except (ValueError, TypeError, IndexError, ArithmeticError) as error:
        raise ValueError(f"in {label}: {error}") from None


def evaluate(expression: Expression, table: Table) -> Any:
    """Return the value of a bound expression."""
    if not isinstance(expression, tuple):
        return expression
    operation, *arguments = expression
    if operation == "column":
        return table.column(arguments[0])
    return OPERATIONS[operation](*(evaluate(argument, table) for argument in arguments))


def bind(expression: Expression, table: Table) -> Expression:
    """Bind a parsed expression to the data of a fit."""
    if not isinstance(expression, tuple):
        return expression
    operation, *arguments = expression
    if operation == "column":
        name = arguments[0]
        return _CONSTANTS[name] if name in _CONSTANTS and name not in table else expression
    if operation in ("(", "I", "offset"):
        return _bound_arguments(lambda x: x, arguments, table)[0]
    if operation in _SUMMARIES:
        x, _ = _bound_arguments(lambda x, na_rm=True: x, arguments, table)
        return _constant(_SUMMARIES[operation](_present(x, table)))
    if operation == "poly":
        return _poly(table, *_bound_arguments(lambda x, degree=1, raw=False: x, arguments, table))
    if operation not in OPERATIONS:
        names = sorted(name for name in (*OPERATIONS, *_SUMMARIES, "poly") if name[0].islower())
        raise ValueError(
            f"{operation!r} is not among the functions of a formula; compute the column first, "
            f"or use I, {', '.join(name for name in names if '_' not in name)}"
        )
    bound = _bound_arguments(OPERATIONS[operation], arguments, table)
    return (operation, *(_LEARNERS[operation](table, *bound) if operation in _LEARNERS else bound))


def _bound_arguments(function: Any, arguments: list[Expression], table: Table) -> list[Expression]:
    named = {
        _ARGUMENT_NAMES.get(each[1], each[1]): bind(each[2], table)
        for each in arguments
        if is_call(each, "=")
    }
    unnamed = [bind(each, table) for each in arguments if not is_call(each, "=")]
    call = inspect.signature(function).bind(*unnamed, **named)
    call.apply_defaults()
    return list(call.args)


def _constant(value: Any) -> Expression:
    if isinstance(value, (list, np.ndarray)):
        return ("c", *map(_constant, value))
    if not isinstance(value, str) and not np.isfinite(value):
        raise ValueError(f"a summary of the data is {value}")
    return value if isinstance(value, str) else float(value)


def _present(x: Expression, table: Table) -> Floats:
    numbers = as_numbers(evaluate(x, table))
    if np.isnan(numbers).all():
        raise ValueError("every value is missing")
    return numbers[~np.isnan(numbers)]


def _poly(table: Table, x: Expression, degree: Expression, raw: Expression) -> Expression:
    numbers = _present(x, table)
    degree = evaluate(degree, table)
    if np.ndim(degree) or not (degree >= 1 and degree == int(degree)):
        raise ValueError("poly() takes one column and a whole degree of at least 1")
    if degree > 100 or (not raw and degree >= len(np.unique(numbers))):
        raise ValueError("the degree must be at most 100, and below the number of distinct values")
    if raw:
        return ("powers", x, _constant(np.arange(1, degree + 1)))
    recurrence = polynomial_recurrence(numbers, int(degree))
    return ("orthogonal_polynomials", x, *map(_constant, recurrence))


def _learn_scale(table: Table, x: Expression, center: Any, scale: Any) -> list[Expression]:
    numbers = _present(x, table)
    if isinstance(center, bool):
        center = _constant(numbers.mean() if center else 0)
    if isinstance(scale, bool):
        spread = np.linalg.norm(numbers - evaluate(center, table)) / np.sqrt(len(numbers) - 1)
        scale = _constant(spread if scale else 1)
    return [x, center, scale]


def _learn_cut(table: Table, x: Expression, breaks: Any, *others: Any) -> list[Expression]:
    """A number of intervals divides the range evenly, and widens its ends by 0.1%."""
    if isinstance(breaks, float):
        if not 2 <= breaks <= table.n_rows:
            raise ValueError("the number of intervals must be from 2 to the number of rows")
        numbers = _present(x, table)
        edges = np.linspace(numbers.min(), numbers.max(), int(breaks) + 1)
        edges[[0, -1]] += np.ptp(numbers) * np.array([-1e-3, 1e-3])
        breaks = _constant(edges)
    return [x, breaks, *others]


def _with_fixed_levels(x: Expression, table: Table) -> Expression:
    levels = as_factor(evaluate(x, table)).labels
    return ("known_levels", ("as.factor", x), _constant(levels))


def _learn_factor(table: Table, x: Any, levels: Any, labels: Any, *others: Any) -> list[Expression]:
    if labels is not None and levels is None:
        x = _with_fixed_levels(x, table)
    return [x, levels, labels, *others]


def _learn_numeric(table: Table, x: Expression) -> list[Expression]:
    value = evaluate(x, table)
    if isinstance(value, Factor) and value.kind in ("factor", "ordered"):
        return [_with_fixed_levels(x, table)]
    # Text is read as numbers, even if new data hold it as categories.
    return [("as.character", x) if isinstance(value, Factor) and value.kind == "text" else x]


def _learn_relevel(table: Table, x: Expression, ref: Any) -> list[Expression]:
    levels = as_factor(evaluate(x, table)).labels
    if isinstance(ref, float) and 1 <= ref <= len(levels):
        ref = levels[int(ref) - 1]  # In R a number is a position, not a level.
    if not isinstance(ref, str) or label_of(ref) not in levels:
        raise ValueError(f"ref must be one of the levels {listing(levels)}, or its position")
    return [x, ref]


_LEARNERS: dict[str, Callable[..., list[Expression]]] = {
    "scale": _learn_scale,
    "cut": _learn_cut,
    "factor": _learn_factor,
    "ordered": _learn_factor,
    "as.numeric": _learn_numeric,
    "as.integer": _learn_numeric,
    "relevel": _learn_relevel,
}
