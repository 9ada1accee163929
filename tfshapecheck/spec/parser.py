"""A spec's text to a pattern, and a `where` clause to comparisons."""

from __future__ import annotations

import functools

from tfshapecheck.core.errors import SpecError, spec_error
from tfshapecheck.core.matching.patterns import (
    Anything,
    Axis,
    Comparison,
    Exactly,
    Expression,
    Name,
    OneOr,
    OwnSize,
    Pattern,
    Ragged,
    Reference,
    Run,
    Span,
    variables,
)
from tfshapecheck.spec import arithmetic
from tfshapecheck.spec.arithmetic import ATOMS, COMPARISONS, is_wildcard
from tfshapecheck.spec.tokens import Token, span_of, tokenize

_ENDS_A_SIZE = (*ATOMS, ")", "]", "...", "?")
_STARTS_AN_AXIS = (*ATOMS, "(", "[", "...", "?", "#", "~", "*")


@functools.lru_cache(maxsize=4096)
def parse_pattern(text: str) -> Pattern:
    axes = tuple(_axis(tokens) for tokens in _split_axes(_unbracketed(tokenize(text))))
    references = {v.key: v for axis in axes for v in variables(axis) if isinstance(v, Reference)}
    return Pattern(text, axes, tuple(references.values()))


@functools.lru_cache(maxsize=4096)
def parse_where(text: str) -> tuple[Comparison, ...]:
    clauses: list[list[Token]] = [[]]
    for token in tokenize(text):
        follows_size = bool(clauses[-1]) and clauses[-1][-1].kind in _ENDS_A_SIZE
        if token.depth == 0 and (token.kind == "," or (token.text == "and" and follows_size)):
            clauses.append([])
        else:
            clauses[-1].append(token)
    comparisons: list[Comparison] = []
    for clause in filter(None, clauses):
        while _is_enclosed(clause):
            clause = clause[1:-1]
        operands, operators = arithmetic.split_comparisons(clause) if clause else ([], [])
        sizes = [arithmetic.expression(operand) for operand in operands]
        if not operators:
            span = span_of(clause) if clause else Span(text, 0, len(text))
            raise spec_error("where takes a comparison", span, "As in d % h == 0.")
        comparisons += arithmetic.chain(sizes, operators, span_of(clause))
    return tuple(comparisons)


@functools.lru_cache(maxsize=4096)
def parse_size(text: str) -> Expression:
    tokens = tokenize(text)
    if not tokens:
        raise SpecError('this size is empty. Write one such as "n" or "{vocab}".')
    return arithmetic.expression(tokens)


def _is_enclosed(tokens: list[Token]) -> bool:
    """Whether one pair of brackets holds all of `tokens`."""
    return (
        len(tokens) > 1
        and tokens[0].kind in ("(", "[")
        and all(token.depth > tokens[0].depth for token in tokens[1:-1])
    )


def _unbracketed(tokens: list[Token]) -> list[Token]:
    """Drops the brackets of a list of axes. Those of `(h * d)` belong to one size, and stay."""
    if not _is_enclosed(tokens):
        return tokens
    inner = tokens[1:-1]
    is_list = (
        tokens[0].kind == "["
        or len(inner) < 2
        or inner[0].kind in ("*", "#", "~")
        or any(
            token.depth == 1 and token.kind in (",", "=", "...", *COMPARISONS) for token in inner
        )
    )
    return inner if is_list else tokens


def _split_axes(tokens: list[Token]) -> list[list[Token]]:
    if not tokens:
        return []
    depth = tokens[0].depth
    has_commas = any(token.kind == "," and token.depth == depth for token in tokens)
    axes: list[list[Token]] = [[]]
    for token, after in zip(tokens, [*tokens[1:], None], strict=True):
        current = axes[-1]
        if token.depth == depth and token.kind == ",":
            if not current:
                raise spec_error(
                    "no axis comes before this comma", token.span, "Write _ for any size."
                )
            axes.append([])
            continue
        if token.depth == depth and current and current[-1].kind in _ENDS_A_SIZE:
            loose = after is not None and after.spaced and after.kind != ","
            if after is not None and token.kind == "*" and loose:
                if not has_commas:
                    raise _two_readings(current, token, after, "{0}*{1} for a product", "{0} *{1}")
            elif after is not None and token.kind == "-" and token.spaced and not loose:
                raise _two_readings(current, token, after, "{0}-{1} for a difference", "{0} _")
            elif token.kind in _STARTS_AN_AXIS and token.spaced and not _is_call(current, token):
                axes.append([])
        axes[-1].append(token)
    return [axis for axis in axes if axis]


def _is_call(current: list[Token], token: Token) -> bool:
    return token.kind == "(" and current[-1].text in ("min", "max")


def _two_readings(before: list[Token], token: Token, after: Token, one: str, two: str) -> SpecError:
    sides = before[-1].span, after.span
    return spec_error(
        f"this {token.text} has two readings",
        token.span,
        f"Write {one.format(*sides)}, or {two.format(*sides)} for separate axes.",
    )


def _axis(tokens: list[Token]) -> Axis:
    whole = span_of(tokens)
    marks: dict[str, Token] = {}
    while tokens:
        if tokens[0].kind in ("#", "*", "~"):
            if marks.setdefault(tokens[0].kind, tokens[0]) is not tokens[0]:
                raise spec_error(f"{tokens[0].text} is doubled", tokens[0].span, "Write it once.")
            tokens = tokens[1:]
        elif len(tokens) > 2 and tokens[0].kind == "name" and tokens[1].kind == "=":
            tokens = tokens[2:]  # a label
        elif len(tokens) > 1 and tokens[0].text == "_" and tokens[1].kind == "*":
            return Run(whole)  # jaxtyping's _*batch
        else:
            break
    if len(tokens) > 1 and tokens[0].kind == "?" and tokens[1].kind not in COMPARISONS:
        advice = "Write _ for any size, or a name for one that is shared."
        raise spec_error("jaxtyping's ?name is not supported", span_of(tokens), advice)
    if "~" in marks:
        return _ragged(whole, tokens, marks)
    if "*" in marks or [token.kind for token in tokens] == ["..."]:
        return _run(whole, tokens, broadcasts="#" in marks)
    if not tokens:
        raise spec_error("# needs a size after it", whole, "Write #n for an axis that is 1 or n.")
    return _single(tokens, broadcasts="#" in marks)


def _ragged(whole: Span, tokens: list[Token], marks: dict[str, Token]) -> Axis:
    if len(marks) == 1 and len(tokens) == 1:
        if is_wildcard(tokens[0]):
            return Anything(whole)
        if tokens[0].kind == "name":
            return Ragged(whole, Name(tokens[0].text, tokens[0].span))
    raise spec_error("~ goes before one name, alone", whole, "As in b ~t.")


def _run(whole: Span, tokens: list[Token], broadcasts: bool) -> Run:
    if not tokens:  # to jaxtyping, a bare * is a run whose name is empty
        return Run(whole, Name("*", whole), broadcasts)
    if len(tokens) == 1:
        if tokens[0].kind == "..." or is_wildcard(tokens[0]):
            return Run(whole)
        if tokens[0].spaced and whole.source[: tokens[0].span.start].rstrip().endswith("*"):
            name = tokens[0].span
            advice = f"Write *{name} for a named run of axes, or ... {name} for any axes, then one."
            raise spec_error("this * has two readings", whole, advice)
        if tokens[0].kind == "name":
            return Run(whole, Name(f"*{tokens[0].text}", whole), broadcasts)
        if tokens[0].kind == "reference":
            return Run(whole, next(variables(arithmetic.braced(tokens[0], "*"))), broadcasts)
    raise spec_error("* goes before one name, alone", whole, "As in *batch, *{shape} or just ...")


def _single(tokens: list[Token], broadcasts: bool) -> Axis:
    operands, operators = arithmetic.split_comparisons(tokens)
    # In 1<=n<=5, the axis is n.
    own = next((one for one in operands if [t.kind for t in one] != ["number"]), operands[0])
    span = span_of(own)
    if [token.kind for token in own] == ["-", "number"]:
        raise spec_error("a size cannot be negative", span, "Write _ for any size.")
    size = None if len(own) == 1 and is_wildcard(own[0]) else arithmetic.expression(own)
    subject: Expression = size if size and broadcasts else OwnSize()
    sizes = [subject if one is own else arithmetic.expression(one) for one in operands]
    bounds = arithmetic.chain(sizes, operators, span_of(tokens))
    if size is None:
        return Anything(span, bounds)
    return OneOr(span, size, bounds) if broadcasts else Exactly(span, size, bounds)
