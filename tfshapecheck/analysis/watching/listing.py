"""A watched run in a notebook: the source, with each line's named shape beside it."""

from __future__ import annotations

import dataclasses
import html
from collections.abc import Iterator

from tfshapecheck.analysis import locations
from tfshapecheck.analysis.report import ERROR, Report
from tfshapecheck.core.report import Location

_AROUND = 2  # lines without a shape that are shown next to one
_CELL = '<td style="text-align:left;white-space:pre;font-family:monospace;padding:0 .6em">'


class WatchedReport(Report):
    def _repr_html_(self) -> str:
        summary = Report._repr_html_(dataclasses.replace(self, shapes=()))
        notes = {one.location: one.shape for one in self.shapes}
        tints = {}
        for one in sorted(self.findings, key=lambda one: one.severity == ERROR):
            if one.location:
                notes[one.location] = f"{notes.get(one.location, '')}  [{one.kind}]".strip()
                tints[one.location] = "#f004" if one.severity == ERROR else "#fb04"
        files = dict.fromkeys(at.file for at in notes if not locations.is_installed(at.file))
        return summary + "".join(part for file in files for part in _table(file, notes, tints))


def _table(file: str, notes: dict[Location, str], tints: dict[Location, str]) -> Iterator[str]:
    lines = locations.lines(file)
    noted = {at.line for at in notes if at.file == file}
    near = {line + step for line in noted for step in range(-_AROUND, _AROUND + 1)}
    shown = sorted(noted | {line for line in near if 0 < line <= len(lines)})
    name = locations.place(Location(file, 0)).rpartition(":")[0]
    yield f"<table><caption>{html.escape(name)}</caption>"
    for before, line in zip([shown[0] - 1, *shown], shown, strict=False):
        at = Location(file, line)
        if line > before + 1:
            yield f"<tr>{_CELL}…</td></tr>"
        cells = str(line), "".join(lines[line - 1 : line]).rstrip(), notes.get(at, "")
        yield f'<tr style="background:{tints.get(at, "none")}">'
        yield from (f"{_CELL}{html.escape(cell)}</td>" for cell in cells)
        yield "</tr>"
    yield "</table>"
