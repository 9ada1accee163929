"""The record of a broken contract, and its text."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tfshapecheck.core.errors import width
from tfshapecheck.core.matching.constraints import RAGGED, Constraint, Row, Words
from tfshapecheck.core.sizes.terms import Term

_MOST_LINES = 20  # of failures, and of rows: a nest may have thousands of leaves


class Location(NamedTuple):
    """A line of the user's code."""

    file: str
    line: int

    def __str__(self) -> str:
        # No directory: these words are saved in exported graphs.
        return f"{os.path.basename(self.file)}:{self.line}"


@dataclass(frozen=True)
class Site:
    """Whose contract a check is, where that was written, and who called."""

    subject: str
    contract_at: Location | None
    called_from: Location | None
    is_outermost: bool = False  # whether its names hold in all the rest of the traced function

    @property
    def place(self) -> str:
        """The one line to name where there is room for no more. An op has only its caller."""
        if self.contract_at:
            return f"contract at {self.contract_at}"
        return f"called from {self.called_from}" if self.called_from else ""

    @property
    def whereabouts(self) -> str:
        known = [("contract at", self.contract_at), ("called from", self.called_from)]
        return ", ".join(f"{what} {where}" for what, where in known if where)


@dataclass(frozen=True)
class Failure:
    """One broken constraint. A fact that does not apply, or is not known yet, is None."""

    text: str
    argument: str | None
    axis: int | None
    actual: int | tuple[int | None, ...] | None
    expected: int | tuple[int | None, ...] | None


@dataclass(frozen=True)
class Report:
    site: Site
    failures: tuple[Failure, ...]
    shapes: dict[str, tuple[int | None, ...] | None]
    text: str


def report(site: Site, failed: Sequence[Constraint], rows: Sequence[Row]) -> Report:
    failures = tuple(
        Failure(
            sentence(one.words),
            None if one.row is None else one.row.name,
            *map(_plain, (one.axis, one.actual, one.expected)),
        )
        for one in failed
    )
    lines = [f"{site.subject}: {failures[0].text}"]
    lines += [f"  and {failure.text}" for failure in failures[1:_MOST_LINES]]
    if len(failures) > _MOST_LINES:
        lines.append(f"  and {len(failures) - _MOST_LINES} more")
    lines += _table(rows_to_show(rows, failed), failed)
    if site.whereabouts:
        lines.append(f"  {site.whereabouts}")
    shapes = {row.name: _plain(row.shape) for row in rows}
    return Report(site, failures, shapes, "\n".join(lines))


def rows_to_show(rows: Sequence[Row], failed: Sequence[Constraint]) -> list[Row]:
    """Every row of a short table; of a long one, the first few and those at fault."""
    if len(rows) <= _MOST_LINES:
        return list(rows)
    return list(dict.fromkeys([*rows[:3], *(one.row for one in failed[:_MOST_LINES] if one.row)]))


def sentence(words: Words) -> str:
    return "".join(str(_plain(word)) if not isinstance(word, int) else str(word) for word in words)


def spec_text(row: Row) -> str:
    return " ".join(row.pattern.text.split()) or "scalar"


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(None if size == RAGGED else _plain(size) for size in value)
    return None if isinstance(value, Term) else value


def leads(cells: Sequence[tuple[str, str]]) -> list[str]:
    """For each name and spec, the aligned text that stands before its shape in a table."""
    names, specs = (max((width(cell[i]) for cell in cells), default=0) for i in (0, 1))
    return [f"  {_padded(name, names)}  {_padded(spec, specs)}  " for name, spec in cells]


def _table(rows: Sequence[Row], failed: Sequence[Constraint]) -> list[str]:
    lines = []
    for row, lead in zip(rows, leads([(row.name, spec_text(row)) for row in rows]), strict=True):
        if isinstance(row.shape, Term):
            lines.append(f"{lead}unknown rank")
            continue
        lines.append(f"{lead}{_plain(row.shape)}")
        marked = {axis for one in failed if one.row is row for axis in _axes_at_fault(one)}
        if marked:
            cells = [
                ("^" if axis in marked else " ") * len(str(size))
                for axis, size in enumerate(_plain(row.shape))
            ]
            lines.append((" " * (width(lead) + 1) + "  ".join(cells)).rstrip())
    return lines


def _axes_at_fault(constraint: Constraint) -> range:
    if not isinstance(constraint.axis, int):
        return range(0)
    count = len(constraint.actual) if isinstance(constraint.actual, tuple) else 1
    return range(constraint.axis, constraint.axis + count)


def _padded(text: str, columns: int) -> str:
    return text + " " * (columns - width(text))
