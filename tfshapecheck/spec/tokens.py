"""Splits a spec's text into tokens."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

from tfshapecheck.core.errors import SpecError, spec_error
from tfshapecheck.core.matching.patterns import Span

MAX_LENGTH = 2000
MAX_NESTING = 20

# One character for one, so that carets still line up with what was typed.
_ASCII_TWINS = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | str.maketrans(
    "、،−–∗\u200b\ufeff", ",,--*  "
)
_SPELLINGS = {"…": "...", "≤": "<=", "≥": ">=", "≠": "!="}
_TOKEN = re.compile(
    r"""(?P<space>\s*)(?:
        (?P<reference>\{[^{}]*\})
      | (?P<symbol>\.\.\.(?!\.)|\*\*|//|[<>=!]=|[-+*/%<>=()\[\],\#~?…≤≥≠])
      | (?P<word>[^\s!-/:-@\[-^`{-~…≤≥≠×]+)
      | (?P<stray>\.+|\S)
    )""",
    re.VERBOSE,
)
_ADVICE = {
    "{": "Close the brace, as in {self.units}.",
    "}": "Open the brace, as in {self.units}.",
    ".": "Write ... for any number of axes, {self.units} for an attribute, 3*n/2 for a fraction.",
    ":": "Write rows=4 to label an axis.",
    "×": "Write a b for two axes, or a*b for one axis that is their product.",
    "^": "Write a power as n**2.",
}
_CLOSERS = {"(": ")", "[": "]"}


class Token(NamedTuple):
    kind: str  # "name", "number", "reference", or the symbol itself
    text: str
    span: Span
    spaced: bool  # whether white space comes before it
    depth: int  # how many brackets are around it


def tokenize(source: str) -> list[Token]:
    if len(source) > MAX_LENGTH:
        raise SpecError(f"a spec may have {MAX_LENGTH} characters, and this one has {len(source)}")
    tokens: list[Token] = []
    open_brackets: list[Token] = []
    for match in _TOKEN.finditer(source.translate(_ASCII_TWINS).rstrip()):
        group = match.lastgroup
        assert group is not None
        text, span = _SPELLINGS.get(match[group], match[group]), Span(source, *match.span(group))
        if group == "stray":
            advice = _ADVICE.get(text[0], "Separate axes with spaces or commas, as in b t d.")
            raise spec_error(f"{text} has no meaning here", span, advice)
        if group == "word":
            group, text = _classify(text, span), unicodedata.normalize("NFKC", text)
        if text in _CLOSERS.values() and (
            not open_brackets or _CLOSERS[open_brackets.pop().text] != text
        ):
            raise spec_error(f"this {text} closes nothing", span, "Remove it, or open it.")
        kind = text if group == "symbol" else group
        tokens.append(Token(kind, text, span, bool(match["space"]), len(open_brackets)))
        if text in _CLOSERS:
            open_brackets.append(tokens[-1])
            if len(open_brackets) > MAX_NESTING:
                raise spec_error(f"brackets may nest {MAX_NESTING} deep", span)
    if open_brackets:
        last = open_brackets[-1]
        raise spec_error(
            f"this {last.text} is never closed", last.span, f"Add {_CLOSERS[last.text]}."
        )
    return tokens


def span_of(tokens: list[Token]) -> Span:
    return Span(tokens[0].span.source, tokens[0].span.start, tokens[-1].span.stop)


def _classify(word: str, span: Span) -> str:
    if word.isidentifier():
        return "name"
    if re.fullmatch(r"\d+(_\d+)*", word):
        return "number"
    if re.fullmatch(r"\d+(x\d+)+", word):
        advice = f"Write {word.replace('x', ' ')} for several axes."
    elif product := re.fullmatch(r"(\d+)(\w+)", word):
        advice = f"Write {product[1]}*{product[2]} for a product."
    else:
        advice = "A name is a Python identifier."
    raise spec_error(f"{word} is neither a name nor a number", span, advice)
