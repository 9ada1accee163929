"""The error for a contract that is itself wrong."""

from __future__ import annotations

import difflib
import unicodedata
from collections.abc import Iterable

from tfshapecheck.core.matching.patterns import Span

_CONTEXT = 60  # characters shown on each side of a caret


class SpecError(ValueError):
    """A contract is malformed, or could never be checked."""

    ag_pass_through = True  # AutoGraph would turn it into a StagingError


class UnboundNameError(SpecError, KeyError):
    """A name was read from a scope that no check has bound."""

    __str__ = SpecError.__str__  # KeyError would quote the message


def spec_error(problem: str, span: Span, suggestion: str = "") -> SpecError:
    """An error that shows the spec with a caret under `span`."""
    stop = min(span.stop, span.start + _CONTEXT)
    before = _one_line(span.source[max(0, span.start - _CONTEXT) : span.start])
    marked = _one_line(span.source[span.start : stop])
    after = _one_line(span.source[stop : stop + _CONTEXT])
    lines = [
        problem,
        f"  {before}{marked}{after}",
        "  " + " " * width(before) + "^" * max(1, width(marked)),
    ]
    return SpecError("\n".join([*lines, f"  {suggestion}"] if suggestion else lines))


def did_you_mean(word: str, candidates: Iterable[str]) -> str:
    """A suggestion for a misspelt word, or nothing."""
    by_folded = {candidate.casefold(): candidate for candidate in candidates if candidate != word}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f"Did you mean {by_folded[close[0]]}?" if close else ""


def width(text: str) -> int:
    """How many columns `text` takes in a terminal."""
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
        if unicodedata.category(character) not in ("Mn", "Cf")
    )


def _one_line(text: str) -> str:
    return "".join(" " if character.isspace() else character for character in text)


def one_line(error: BaseException) -> str:
    """The type and the gist of somebody else's exception."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    # AutoGraph puts a traceback before the error itself.
    own = [line for line in lines if line.startswith(f"{type(error).__name__}: ")]
    return own[0] if own else ": ".join([type(error).__name__, *lines[:1]])
