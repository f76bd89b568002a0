"""R formulas as trees, and trees as R would print them.

formulaic's parser builds the tree, from R's tokens and R's table of operators. Its own tokenizer
and evaluator are not used, because they read a function call as Python code.

An expression is a constant (float, str, bool or None) or a tuple (operation, *arguments). A name
is ("column", name), brackets are ("(", inner) and a named argument is ("=", name, value).
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from .._extras import require

type Expression = Any

# Loosest first, as in R's ?Syntax. "call" joins a function's name to its arguments.
_PRECEDENCE = (
    (",",),
    ("=",),
    ("~", "prefix ~"),
    ("|",),
    ("&",),
    ("prefix !",),
    ("==", "!=", "<", ">", "<=", ">="),
    ("+", "-"),
    ("*", "/"),
    ("%in%", "%%", "%/%"),
    (":",),
    ("prefix -", "prefix +"),
    ("^", "exponent -", "exponent +"),
    ("prefix (",),
    ("call",),
)
INFIX = frozenset(symbol for row in _PRECEDENCE[:-1] for symbol in row if " " not in symbol)
_UNSPACED = frozenset(("^", "/", ":", "%%", "%/%"))
_NAME = r"(?:[^\W\d_]|\.(?!\d))[\w.]*"
_PLAIN_NAME = re.compile(_NAME).fullmatch
_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)L?(?![\w.])
    |(?P<name>{_NAME}|_\w*) | `(?P<quoted>[^`]+)`
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>%in%|%%|%/%|\*\*|[=!<>]=|[-+*/^:~|&!<>=,()]) | (?P<other>\S))""",
    re.VERBOSE,
)


def parse(formula: str) -> Expression:
    """Return the tree of `formula`."""
    parser = require("formulaic.parser.algos", "frames")
    try:
        tree = parser.tokens_to_ast(_tokens(formula), _resolver())
        return _expression(tree)
    except require("formulaic.errors", "frames").FormulaParsingError as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"formula {formula!r:.200} is not valid: {reason}") from None


@cache
def _resolver() -> Any:
    types = require("formulaic.parser.types", "frames")
    operators = [
        types.Operator(
            symbol,
            arity=1 if " " in symbol else 2,
            precedence=precedence,
            associativity="right" if " " in symbol or symbol == "^" else "left",
            fixity="prefix" if " " in symbol else "infix",
        )
        for precedence, symbols in enumerate(_PRECEDENCE)
        for symbol in symbols
    ]
    return type("ROperators", (types.OperatorResolver,), {"operators": operators})()


def _tokens(formula: str) -> Iterator[Any]:
    """Yield formulaic's tokens. An operand's text starts with its kind: "name Age"."""
    token_type = require("formulaic.parser.types", "frames").Token
    previous, last = "start", ""
    for match in _TOKEN.finditer(formula):
        kind = str(match.lastgroup)
        text = "^" if match[0].strip() == "**" else match[kind]
        after_operand = previous not in ("start", "symbol") or last == ")"
        starts_operand = kind != "symbol" or text == "("
        is_call = text == "(" and previous == "name"
        if kind == "other" or (after_operand and starts_operand and not is_call):
            raise ValueError(
                f"formula {formula!r:.200} is not valid: unexpected {text!r} at position "
                f"{match.start(kind)}. Put a column name with spaces or signs in `backticks`"
            )
        if kind != "symbol":
            yield token_type(f"{kind} {text}", kind="name")
        elif text == "(":
            yield token_type("call" if is_call else "prefix (", kind="operator")
            yield token_type(text, kind="context")
        elif text == ")":
            yield token_type(text, kind="context")
        elif after_operand:
            yield token_type(text, kind="operator")
        else:
            yield token_type(f"{'exponent' if last == '^' else 'prefix'} {text}", kind="operator")
        previous, last = kind, text if kind == "symbol" else ""
    if previous == "start" or last not in ("", ")"):
        raise ValueError(f"formula {formula!r:.200} is not valid: it ends too early")


def _expression(node: Any) -> Expression:
    if not hasattr(node, "operator"):
        return _operand(*node.token.split(" ", 1))
    symbol = node.operator.symbol
    if symbol == "call":
        return (_expression(node.args[0])[1], *map(_expression, _chain(node.args[1], ",")))
    if symbol == "+":  # Kept flat, as a sum may have thousands of terms.
        return ("+", *map(_expression, _chain(node, "+")))
    arguments = list(map(_expression, node.args))
    if symbol == "=" and is_call(arguments[0], "column"):
        return ("=", arguments[0][1], arguments[1])
    return (symbol.rpartition(" ")[2], *arguments)


def _chain(node: Any, symbol: str) -> list[Any]:
    """Return the operands of a + b + c, or of a, b, c."""
    operands = []
    while hasattr(node, "operator") and node.operator.symbol == symbol:
        node, last = node.args
        operands.append(last)
    return [node, *reversed(operands)]


def _operand(kind: str, text: str) -> Expression:
    if kind == "number":
        return float(text) if np.isfinite(float(text)) else ("column", "Inf")
    if kind == "text":
        return re.sub(r"\\([\\'\"])", r"\1", text[1:-1])
    if kind == "name" and text in ("TRUE", "FALSE"):
        return text == "TRUE"
    return (".",) if (kind, text) == ("name", ".") else ("column", text)


def is_call(expression: Expression, *operations: str) -> bool:
    return isinstance(expression, tuple) and expression[0] in operations


def columns_in(expression: Expression) -> list[str]:
    """Return the columns that an expression reads, each once."""
    if not isinstance(expression, tuple):
        return []
    if expression[0] == "column":
        return [expression[1]]
    return list(dict.fromkeys(name for part in expression[1:] for name in columns_in(part)))


def quote_name(name: str) -> str:
    return name if _PLAIN_NAME(name) else f"`{name}`"


def deparse(expression: Expression) -> str:
    """Return R's text for an expression, which is the stem of its coefficients' names."""
    if not isinstance(expression, tuple):
        return _deparse_constant(expression)
    operation, *arguments = expression
    if operation == "column":
        return quote_name(arguments[0])
    if operation == "=":
        return f"{arguments[0]} = {deparse(arguments[1])}"
    parts = list(map(deparse, arguments))
    if operation == "." or (operation in (*INFIX, "!") and len(parts) == 1):
        return str(operation + "".join(parts))
    if operation in INFIX:
        return (str(operation) if operation in _UNSPACED else f" {operation} ").join(parts)
    return f"{'' if operation == '(' else operation}({', '.join(parts)})"


def _deparse_constant(constant: float | str | bool) -> str:
    if isinstance(constant, bool):
        return "TRUE" if constant else "FALSE"
    if isinstance(constant, str):
        return '"' + constant.replace("\\", "\\\\").replace('"', '\\"') + '"'
    fixed = np.format_float_positional(constant, precision=15, fractional=False, trim="-")
    return min(fixed, np.format_float_scientific(constant, precision=14, trim="-"), key=len)
