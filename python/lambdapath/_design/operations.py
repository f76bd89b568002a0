"""The closed set of operations that a formula may use, with R's meaning. Nothing else is run.

Each is a function of values (see values.py), constants, and lists of constants made by c().
"""

import functools
import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._inputs import Floats
from .values import Factor, Logical, as_factor, as_numbers, label_of, listing, sorted_by_label

Operation = Callable[..., Any]


def _unary(function: Operation) -> Operation:
    return lambda x: function(as_numbers(x))


def _binary(function: Operation) -> Operation:
    return lambda x, y: function(as_numbers(x), as_numbers(y))


def _folded(function: Operation) -> Operation:
    return lambda x, *others: functools.reduce(function, map(as_numbers, (x, *others)))


def _minus(x: Any, y: Any = None) -> Any:
    return -as_numbers(x) if y is None else as_numbers(x) - as_numbers(y)


def _log(x: Any, base: Any = None) -> Any:
    return np.log(as_numbers(x)) / (1 if base is None else np.log(as_numbers(base)))


def _truth(is_true: Any, is_missing: Any) -> Logical:
    return Logical(np.where(is_missing, np.nan, is_true))


def _is_text(x: Any) -> bool:
    return isinstance(x, (Factor, str))


def _comparison(compare: Operation) -> Operation:
    def operation(x: Any, y: Any) -> Logical:
        if compare in (np.equal, np.not_equal) and (_is_text(x) or _is_text(y)):
            x, y = _common_levels(x, y)
            return _truth(compare(x.codes, y.codes), (x.codes < 0) | (y.codes < 0))
        x, y = as_numbers(x), as_numbers(y)
        return _truth(compare(x, y), np.isnan(x) | np.isnan(y))

    return operation


def _common_levels(x: Any, y: Any) -> tuple[Factor, Factor]:
    x, y = as_factor(x), as_factor(y)
    levels = sorted({*x.labels, *y.labels})
    return x.with_levels(levels), y.with_levels(levels)


def _as_logical(x: Any) -> Logical:
    return _truth(as_numbers(x) != 0, np.isnan(as_numbers(x)))


def _not(x: Any) -> Logical:
    return Logical(1 - _as_logical(x).values)


def _and(x: Any, y: Any) -> Logical:
    x, y = _as_logical(x).values, _as_logical(y).values
    return Logical(np.where((x == 0) | (y == 0), 0.0, x * y))  # FALSE & NA is FALSE.


def _is_na(x: Any) -> Logical:
    return _truth(as_factor(x).codes < 0 if _is_text(x) else np.isnan(as_numbers(x)), False)


def _ifelse(test: Any, yes: Any, no: Any) -> Any:
    test = _as_logical(test).values
    if _is_text(yes) or _is_text(no):
        yes, no = _common_levels(yes, no)
        codes = np.select([test == 1, test == 0], [yes.codes, no.codes], -1)
        return Factor(codes, yes.levels, "text")
    chosen = np.select([test == 1, test == 0], [as_numbers(yes), as_numbers(no)], np.nan)
    return Logical(chosen) if all(isinstance(x, (Logical, bool)) for x in (yes, no)) else chosen


def _vector(*parts: Any) -> list[Any]:
    """R's c(), for constants."""
    cells = []
    for part in parts:
        if isinstance(part, (Factor, Logical)) or (isinstance(part, np.ndarray) and part.ndim):
            raise ValueError("a constant is needed where a column was given")
        cells += part if isinstance(part, list) else [np.asarray(part).item()]
    return cells


def _sequence(start: Any, to: Any, by: Any = 1.0) -> list[float]:
    first, last, step = map(float, _vector(start, to, by))
    if not (step and 0 <= (last - first) / step < 1e6):
        raise ValueError("a sequence needs between 1 and a million values")
    return [first + index * step for index in range(int((last - first) / step + 1e-10) + 1)]


def _factor(x: Any, levels: Any = None, labels: Any = None, ordered: Any = False) -> Factor:
    factor = replace(as_factor(x), kind="ordered" if ordered else "factor")
    if levels is not None:
        factor = factor.with_levels(_vector(levels))
    if labels is None:
        return factor
    labels = _vector(labels)
    if len(labels) != len(factor.levels):
        raise ValueError(f"{len(labels)} labels were given for {len(factor.levels)} levels")
    return replace(factor, levels=labels).with_levels(list(dict.fromkeys(labels)))


def known_levels(x: Any, levels: Any) -> Factor:
    """Recode to the levels seen in the fit, and refuse any other."""
    factor = as_factor(x)
    recoded = factor.with_levels(levels)
    unseen = np.unique(factor.codes[(recoded.codes < 0) & (factor.codes >= 0)])
    if len(unseen):
        found = listing([label_of(factor.levels[code]) for code in unseen[:9].tolist()])
        raise ValueError(f"the level {found} was not in the fit, which had {listing(levels)}")
    return recoded


def _as_character(x: Any) -> Factor:
    return replace(sorted_by_label(as_factor(x)), kind="text")


def _relevel(x: Any, ref: Any) -> Factor:
    factor = _factor(x)
    others = [level for level in factor.levels if label_of(level) != label_of(ref)]
    return factor.with_levels([ref, *others])


def _as_numeric(x: Any) -> Floats:
    """Text is read as numbers, but a factor gives the positions of its levels, from 1."""
    if not isinstance(x, Factor):
        return as_numbers(x)
    if x.kind == "text":
        numbers = [np.nan if label.strip() in ("", "NA") else float(label) for label in x.labels]
    elif x.kind in ("factor", "ordered"):
        numbers = list(range(1, len(x.levels) + 1))
    else:
        raise ValueError(f"values of type {x.kind} cannot be read as numbers")
    return np.array([*numbers, np.nan])[x.codes]


def _cut(
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: Any = False,
    right: Any = True,
) -> Factor:
    x, edges = as_numbers(x), np.sort(np.array(_vector(breaks), np.float64))
    if len(edges) < 2 or not (edges[1:] > edges[:-1]).all():
        raise ValueError("breaks must be two or more different numbers")
    codes = np.searchsorted(edges, x, side="left" if right else "right") - 1
    codes[codes == len(edges) - 1] = -1
    if include_lowest:
        codes[x == edges[0 if right else -1]] = 0 if right else len(edges) - 2
    names = _interval_names(edges, right=right, include_lowest=include_lowest)
    return _factor(Factor(codes, names), labels=labels)


def _interval_names(edges: Floats, *, right: bool, include_lowest: bool) -> list[str]:
    for digits in range(3, 18):
        ends = [f"{edge:.{digits}g}".replace("inf", "Inf") for edge in edges]
        if len(set(ends)) == len(ends):
            break
    if (ends[0], ends[-1]) == ("-Inf", "Inf"):
        ends[-1] = " Inf"  # R pads it to the other's width.
    names = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in itertools.pairwise(ends)]
    if include_lowest:
        names[0 if right else -1] = f"[{names[0 if right else -1][1:-1]}]"
    return names


def _scale(x: Any, center: Any = True, scale: Any = True) -> Any:
    """`center` and `scale` are numbers by now: expressions.py takes them from the fit's data."""
    return (as_numbers(x) - as_numbers(center)) / as_numbers(scale)


def polynomial_recurrence(x: Floats, degree: int) -> tuple[list[float], list[float]]:
    """Return (a, b) of the polynomials q[k+1] = ((x - a[k]) q[k] - b[k] q[k-1]) / b[k+1].

    They are orthonormal on the points x, with q[0] = 1 / b[0]. This is Lanczos' iteration, with
    full reorthogonalisation.
    """
    basis, shifts, norms = [np.full(len(x), len(x) ** -0.5)], [], [len(x) ** 0.5]
    for _ in range(degree):
        shifts.append(float(x @ basis[-1] ** 2))
        following = (x - shifts[-1]) * basis[-1]
        for earlier in basis:
            following -= (following @ earlier) * earlier
        norms.append(float(np.linalg.norm(following)))
        basis.append(following / norms[-1])
    return shifts, norms


def orthogonal_polynomials(x: Any, shifts: list[float], norms: list[float]) -> Floats:
    x = as_numbers(x)
    basis = [np.zeros_like(x), np.full_like(x, 1 / norms[0])]
    for shift, (norm, following) in zip(shifts, itertools.pairwise(norms), strict=True):
        basis.append(((x - shift) * basis[-1] - norm * basis[-2]) / following)
    return np.column_stack(basis[2:])


def _powers(x: Any, exponents: list[float]) -> Floats:
    return as_numbers(x)[:, None] ** np.array(exponents, np.float64)


OPERATIONS: dict[str, Operation] = {
    "+": _folded(np.add),
    "-": _minus,
    "*": _binary(np.multiply),
    "/": _binary(np.divide),
    "^": _binary(np.power),
    "%%": _binary(np.mod),
    "%/%": _binary(np.floor_divide),
    "==": _comparison(np.equal),
    "!=": _comparison(np.not_equal),
    "<": _comparison(np.less),
    "<=": _comparison(np.less_equal),
    ">": _comparison(np.greater),
    ">=": _comparison(np.greater_equal),
    "!": _not,
    "&": _and,
    "|": lambda x, y: _not(_and(_not(x), _not(y))),
    "%in%": lambda x, table: _truth(_factor(x, table).codes >= 0, False),
    "Inf": lambda: np.inf,
    "c": _vector,
    ":": lambda x, y: _sequence(x, y, 1.0 if as_numbers(x) <= as_numbers(y) else -1.0),
    "seq": _sequence,
    "log": _log,
    **{
        name: _unary(getattr(np, name))
        for name in (
            *("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign", "floor", "trunc"),
            *("sin", "cos", "tan", "tanh"),
        )
    },
    "ceiling": _unary(np.ceil),
    "asin": _unary(np.arcsin),
    "atan": _unary(np.arctan),
    "asinh": _unary(np.arcsinh),
    "round": lambda x, digits=0: np.round(as_numbers(x), int(digits)),
    "pmin": _folded(np.minimum),
    "pmax": _folded(np.maximum),
    "ifelse": _ifelse,
    "is.na": _is_na,
    "as.logical": _as_logical,
    "as.numeric": _as_numeric,
    "as.integer": lambda x: np.trunc(_as_numeric(x)),
    "as.character": _as_character,
    "as.factor": lambda x: _factor(x),
    "factor": _factor,
    "ordered": lambda x, levels=None, labels=None: _factor(x, levels, labels, ordered=True),
    "relevel": _relevel,
    "cut": _cut,
    "scale": _scale,
    "known_levels": known_levels,
    "orthogonal_polynomials": orthogonal_polynomials,
    "powers": _powers,
}
