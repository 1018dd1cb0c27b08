"""Upstream's `calculate` tool evaluates Python on the loop, so one huge power would stall every trial."""

import ast
import operator
from collections.abc import Callable
from typing import Any

MAX_CHARS = 1000
_MAX_BITS = 4096  # the answer is a float, which ends at 1,024

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: operator.pow,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}


def check_expression(expression: Any) -> None:
    """Raise an exception unless it is quick to evaluate."""
    if not isinstance(expression, str):
        return  # upstream refuses it
    if len(expression) > MAX_CHARS:
        raise ValueError(f"The expression is longer than {MAX_CHARS:,} characters")
    if "**" in expression:
        _value(ast.parse(expression.strip(), "<string>", "eval").body)


def _value(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value=int() | float() as value):
            return value
        case ast.UnaryOp(op=sign) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(node.operand))
        case ast.BinOp(op=sign) if type(sign) in _OPERATORS:
            left, right = _value(node.left), _value(node.right)
            is_whole_power = isinstance(sign, ast.Pow) and isinstance(left, int) and isinstance(right, int)
            if is_whole_power and abs(left) > 1 and left.bit_length() * right > _MAX_BITS:
                raise ValueError("The result is too large")
            return _OPERATORS[type(sign)](left, right)
    raise ValueError("Invalid expression")
