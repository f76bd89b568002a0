"""The algebra of a formula's right-hand side: + - : * / ^ %in% and the dot, as in R's terms()."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from .syntax import Expression, columns_in, deparse, is_call

# A term is the ascending positions of its variables.
TermKey = tuple[int, ...]

# Stops (a + b + ...)^9 and .^2 on a wide frame before they fill the memory.
MAX_TERMS = 1_000_000


@dataclass(frozen=True)
class Terms:
    """A formula, expanded.

    variables: every variable of the right-hand side, in order of first appearance.
    keys: the terms, by degree and then in order of appearance.
    """

    response: Expression
    variables: list[Expression]
    keys: list[TermKey]
    offsets: list[Expression]
    intercept: bool


def expand(formula: Expression, columns: Sequence[str]) -> Terms:
    """Expand a parsed formula. The dot stands for those of `columns` not in the response."""
    if not is_call(formula, "~") or len(formula) != 3:
        raise ValueError('formula needs a response and predictors, as in "y ~ a + b"')
    _, response, predictors = formula
    in_response = set(columns_in(response))
    expansion = _Expansion([name for name in columns if name not in in_response])
    keys = expansion.terms(predictors)
    variables = list(expansion.positions)
    offsets = {index for index, each in enumerate(variables) if is_call(each, "offset")}
    if any(len(key) > 1 and not offsets.isdisjoint(key) for key in keys):
        raise ValueError("formula has an offset() inside an interaction; add it with +")
    not_terms = {(index,) for index in (*offsets, expansion.positions.get(response))}
    keys = sorted((key for key in keys if key not in not_terms), key=len)
    offset_calls = [variables[index] for index in sorted(offsets)]
    return Terms(response, variables, keys, offset_calls, expansion.intercept)


class _Expansion:
    def __init__(self, dot: Sequence[str]) -> None:
        self.dot = dot
        self.positions: dict[Expression, int] = {}
        self.intercept = True

    def terms(self, node: Expression, *, added: bool = True) -> list[TermKey]:
        """Return the terms of `node`. `added` is False under a minus, where 1 means 0."""
        if not isinstance(node, tuple):
            if node not in (0, 1):
                raise ValueError(f"formula has the constant {deparse(node)} as a term; use I()")
            self.intercept = bool(node) == added
            return []
        operation, *operands = node
        if operation == ".":
            return [self._variable(("column", name)) for name in self.dot]
        if operation in ("+", "("):
            return _union(*(self.terms(operand, added=added) for operand in operands))
        if operation == "-":
            kept = self.terms(operands[0], added=added) if len(operands) == 2 else []
            removed = set(self.terms(operands[-1], added=not added))
            return [key for key in kept if key not in removed]
        if operation == "^":
            return _power(self.terms(operands[0], added=added), operands[1])
        if operation in (":", "*", "/", "%in%"):
            left, right = (self.terms(operand, added=added) for operand in operands)
            return _combine(operation, left, right)
        if operation in ("|", "~", "=", ","):
            raise ValueError(
                f"formula cannot have {operation!r} between terms, as in {deparse(node)}"
            )
        return [self._variable(node)]

    def _variable(self, node: Expression) -> TermKey:
        return (self.positions.setdefault(node, len(self.positions)),)


def _combine(operation: str, left: list[TermKey], right: list[TermKey]) -> list[TermKey]:
    if operation == ":":
        return _interact(left, right)
    if operation == "*":
        return _union(left, right, _interact(left, right))
    if operation == "/":
        return _union(left, _interact([tuple(chain(*left))], right))
    return _interact(left, [tuple(chain(*right))])


def _power(keys: list[TermKey], exponent: Expression) -> list[TermKey]:
    if not isinstance(exponent, float) or exponent < 1 or not exponent.is_integer():
        raise ValueError(
            f"formula has the power {deparse(exponent)}, but ^ crosses terms and needs a whole "
            "number; write arithmetic inside I()"
        )
    crossed = keys
    for _ in range(min(int(exponent), len(keys)) - 1):
        crossed = _interact(keys, crossed)
    return crossed


def _interact(left: list[TermKey], right: list[TermKey]) -> list[TermKey]:
    if len(left) * len(right) > MAX_TERMS:
        raise ValueError(
            f"formula crosses {len(left)} terms with {len(right)}, but the limit is "
            f"{MAX_TERMS} products"
        )
    return _union(tuple(sorted({*first, *second})) for first in left for second in right)


def _union(*groups: Iterable[TermKey]) -> list[TermKey]:
    return list(dict.fromkeys(chain(*groups)))
