"""Tokens to expressions and comparisons. Python's parser gives the structure; nothing is run."""

from __future__ import annotations

import ast
import functools
import itertools
import warnings

from tfshapecheck.core.errors import SpecError, spec_error
from tfshapecheck.core.matching.patterns import (
    Attribute,
    Comparison,
    Expression,
    Index,
    Name,
    Number,
    Operation,
    Range,
    Reference,
    Span,
    Step,
)
from tfshapecheck.spec.tokens import Token, span_of

MAX_NUMBER = 2**63 - 1
MAX_POWER = 8
MAX_TOKENS = 200

ATOMS = ("name", "number", "reference")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")

_OPERATORS: dict[type[ast.operator], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
}
_GRAMMAR = "A size is made of names, numbers, {arguments}, + - * / // % **, min and max."


def is_wildcard(token: Token) -> bool:
    return token.kind == "?" or (
        token.kind == "name" and (token.text.startswith("_") or token.text == "None")
    )


def expression(tokens: list[Token]) -> Expression:
    if len(tokens) == 1 and tokens[0].kind in ATOMS:
        return _atom(tokens[0])
    if len(tokens) > MAX_TOKENS:
        raise spec_error(f"one size may have {MAX_TOKENS} tokens", span_of(tokens))
    for left, right in itertools.pairwise(tokens):
        if left.kind in (*ATOMS, ")") and right.kind in ATOMS:
            raise _juxtaposed(tokens, left, right)
    # Python sees token i as a word in column 4*i, so keywords and any script can be names.
    words = ["x" if token.kind in ATOMS else token.text for token in tokens]
    try:
        tree = _parse("".join(word.ljust(4) for word in words))
    except SyntaxError as error:
        culprit = tokens[min(((error.offset or 0) - 1) // 4, len(tokens) - 1)]
        raise spec_error("this size is not complete", culprit.span, _GRAMMAR) from None
    return _convert(tree, tokens)


def split_comparisons(tokens: list[Token]) -> tuple[list[list[Token]], list[str]]:
    """The operands and the operators of a chain such as `1 <= n < m`."""
    operands: list[list[Token]] = [[]]
    operators: list[Token] = []
    for token in tokens:
        if token.kind in (*COMPARISONS, "=") and token.depth == tokens[0].depth:
            operators.append(token)
            operands.append([])
        else:
            operands[-1].append(token)
    for index, operand in enumerate(operands):
        if not operand:
            culprit = operators[max(0, index - 1)]
            raise spec_error(
                f"{culprit.text} needs a size on each side", culprit.span, "As in n>=3."
            )
    return operands, ["==" if token.kind == "=" else token.kind for token in operators]


def chain(sizes: list[Expression], operators: list[str], span: Span) -> tuple[Comparison, ...]:
    pairs = zip(operators, itertools.pairwise(sizes), strict=True)
    return tuple(Comparison(operator, left, right, span) for operator, (left, right) in pairs)


def braced(token: Token, prefix: str = "") -> Expression:
    """`{self.units}`, or arithmetic on such references. With a `prefix`, only the first."""
    source = token.text[1:-1].strip()

    def convert(node: ast.expr, depth: int) -> Expression:
        match None if prefix or depth > MAX_TOKENS // 2 else node:
            case ast.BinOp(left, operator, right):
                sides = convert(left, depth + 1), convert(right, depth + 1)
                return Operation(_OPERATORS[type(operator)], *sides)
            case ast.Constant(int(value)) if value <= MAX_NUMBER:
                return Number(int(value))
        key = f"{prefix}{{{ast.get_source_segment(source, node) if depth else source}}}"
        path: list[Step] = []
        while isinstance(node, ast.Attribute | ast.Subscript):
            path.append(Attribute(node.attr) if isinstance(node, ast.Attribute) else _step(node))
            node = node.value
        if not isinstance(node, ast.Name):
            raise ValueError
        return Reference(key, node.id, tuple(reversed(path)), token.span)

    try:
        return convert(_parse(source), 0)
    except (SyntaxError, ValueError, KeyError, RecursionError, MemoryError):
        raise spec_error(
            "braces hold an argument with attributes, indices and arithmetic, and no other Python",
            token.span,
            "Write {self.units}, {sizes[0]} or {n-1}. For more, use a callable spec.",
        ) from None


def _parse(source: str) -> ast.expr:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source, mode="eval").body


def _step(node: ast.Subscript) -> Step:
    match node.slice:
        case ast.Constant(str(key)):
            return Index(key)
        case ast.Slice(start, stop, None):
            return Range(*(None if end is None else _integer(end) for end in (start, stop)))
    return Index(_integer(node.slice))


def _integer(node: ast.expr) -> int:
    match node:
        case ast.Constant(int(value)):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
            return -value
    raise ValueError


def _atom(token: Token) -> Expression:
    if is_wildcard(token):
        raise spec_error(
            f"{token.text} stands for any size, so it has no value", token.span, "Name it."
        )
    if token.kind == "reference":
        return braced(token)
    if token.kind == "name":
        return Name(token.text, token.span)
    if int(token.text) > MAX_NUMBER:
        raise spec_error("this number is larger than any size", token.span)
    return Number(int(token.text))


def _convert(node: ast.expr, tokens: list[Token]) -> Expression:
    covered = tokens[node.col_offset // 4 : ((node.end_col_offset or 0) + 3) // 4]
    match node:
        case ast.Name():
            return _atom(covered[0])
        case ast.UnaryOp(ast.UAdd(), operand):
            return _convert(operand, tokens)
        case ast.UnaryOp(ast.USub(), operand):
            return Operation("-", Number(0), _convert(operand, tokens))
        case ast.BinOp(left, ast.Pow(), right):
            exponent = _convert(right, tokens)
            nested = any(isinstance(inner, ast.Pow) for inner in ast.walk(left))
            if nested or not isinstance(exponent, Number) or exponent.value > MAX_POWER:
                problem = f"a power must be one number from 0 to {MAX_POWER}"
                raise spec_error(problem, span_of(covered), "Compute it in Python, and pass it in.")
            return Operation("**", _convert(left, tokens), exponent)
        case ast.BinOp(left, operator, right):
            sides = _convert(left, tokens), _convert(right, tokens)
            return Operation(_OPERATORS[type(operator)], *sides)
        case ast.Call(ast.Name(), [_, _, *_] as args, []) if covered[0].text in ("min", "max"):
            operands = [_convert(arg, tokens) for arg in args]
            return functools.reduce(functools.partial(Operation, covered[0].text), operands)
    raise spec_error("this is not a size", span_of(covered), _GRAMMAR)


def _juxtaposed(tokens: list[Token], left: Token, right: Token) -> SpecError:
    span = span_of([left, right])
    if {left.text, right.text} & {"or", "not", "if"}:
        return spec_error("or, not and if are not part of a spec", span, _GRAMMAR)
    inner = [str(t.span) for t in tokens if t.depth == right.depth and t.kind in ATOMS]
    advice = (
        f"Write {'*'.join(inner)} for one axis that is a product, or {' '.join(inner)} for several."
    )
    return spec_error("sizes with nothing between them have two readings", span, advice)
