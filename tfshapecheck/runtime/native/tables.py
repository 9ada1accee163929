"""The columns and carets of an error's table, recovered from the phrases of a program."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from tfshapecheck.core.constraints import RAGGED
from tfshapecheck.core.errors import SpecError, width
from tfshapecheck.core.patterns import Run
from tfshapecheck.core.program import Phrase, Program
from tfshapecheck.spec.parser import parse_pattern

_END = 2**63 - 1  # as the stop of a slice
_PLACE = re.compile(r" (?:axis (?P<axis>-?\d+)|axes \S+ are )")


class _Row(NamedTuple):
    name: str
    spec: str
    shape: int | tuple[int, ...]  # a step, or sizes that tracing knew


class Table:
    def __init__(self, program: Program) -> None:
        self._rows = [_row(phrase) for phrase in program.table]

    def lines(self) -> Iterator[tuple[str, int, int | tuple[int, ...]]]:
        """For each row: the text before its shape, the width of that text, and the shape."""
        names = max((width(row.name) for row in self._rows), default=0)
        specs = max((width(row.spec) for row in self._rows), default=0)
        for name, spec, shape in self._rows:
            lead = f"  {name}{' ' * (names - width(name))}  {spec}{' ' * (specs - width(spec))}  "
            yield lead, width(lead), shape

    def marks(self, message: Phrase) -> Iterator[tuple[int, int, int]]:
        """The row and the slice of its axes that `message` opens with, where that is fixed."""
        opening = str(message[0]) if message else ""
        for index, row in enumerate(self._rows):
            place = opening.startswith(row.name) and _PLACE.match(opening, len(row.name))
            if place and place["axis"]:
                yield index, int(place["axis"]), int(place["axis"]) + 1 or _END
            elif place and (around := _around_run(row.spec)):
                yield index, around[0], -around[1] or _END


def _row(phrase: Phrase) -> _Row:
    name, _, rest = str(phrase[0]).partition(": ")
    if isinstance(phrase[-1], int):
        return _Row(name, rest.rstrip(), phrase[-1])
    spec, _, sizes = rest.rpartition(" (")
    words = re.findall(r"-?\d+|None", sizes)
    return _Row(name, spec, tuple(RAGGED if word == "None" else int(word) for word in words))


def _around_run(spec: str) -> tuple[int, int] | None:
    """How many axes stand before and after the run in `spec`, if it has just one."""
    try:
        axes = parse_pattern(spec).axes
    except SpecError:  # the row's name held a colon
        return None
    runs = [index for index, axis in enumerate(axes) if isinstance(axis, Run)]
    return (runs[0], len(axes) - 1 - runs[0]) if len(runs) == 1 else None
