"""A report as text that fits a screen, and as HTML."""

from __future__ import annotations

import collections
import html
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from tfshapecheck.analysis import locations
from tfshapecheck.core.errors import width

if TYPE_CHECKING:
    from tfshapecheck.analysis.report import Finding, LayerShapes, Report

_MOST_ROWS = 24  # of all tables together
_MOST_EXPLAINED = 5  # later findings get one line each
_MOST_LISTED = 4  # shapes in one cell
_LONGEST_BLOCK = 64  # layers


class Table(NamedTuple):
    heads: Sequence[str]
    rows: Sequence[Sequence[str]]


def text(report: Report, full: bool = False) -> str:
    findings = [*report.findings, *(report.silenced if full else ())]
    told = [
        one.text() if full or index < _MOST_EXPLAINED else f"{one} [{one.kind}]"
        for index, one in enumerate(findings)
    ]
    lead = "\n".join([headline(report), *told]).replace("\n", "\n  ")
    tables = list(_tables(report, full))
    most = _MOST_ROWS // (len(tables) or 1)
    shown = tables if full else [_cut(table, most) for table in tables]
    notes = _notes(report)
    if shown != tables:
        notes.append("report.text(full=True) shows every row")
    parts = [lead, _outputs(report, full), *map(_aligned, shown), "\n".join(notes)]
    return "\n\n".join(filter(None, parts))


def markup(report: Report) -> str:
    def tags(tag: str, texts: Iterable[str]) -> str:
        return "".join(f"<{tag}>{html.escape(one)}</{tag}>" for one in texts if one or tag == "td")

    tables = [
        f"<table><tr>{tags('th', heads)}</tr>"
        + "".join(f"<tr>{tags('td', row)}</tr>" for row in rows)
        + "</table>"
        for heads, rows in _tables(report, False, with_code=True)
    ]
    findings = tags("pre", (one.text() for one in report.findings))
    lead = tags("h4", [headline(report)]) + findings + tags("p", [_outputs(report, False)])
    return lead + "".join(tables) + tags("p", _notes(report))


def headline(report: Report) -> str:
    counts = collections.Counter(finding.severity for finding in report.findings)
    found = [counted(count, severity) for severity, count in sorted(counts.items())]
    return f"{report.name}: {', '.join(found) or 'no findings'}"


def explanation(finding: Finding) -> list[str]:
    """The lines that follow a finding's message."""
    code = [f"> {finding.source}"] if finding.source else []
    return [*code, *finding.details, *([f"fix: {finding.fix}"] if finding.fix else [])]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _outputs(report: Report, full: bool) -> str:
    return f"outputs: {_listed(report.outputs, full)}" if report.outputs else ""


def _listed(shapes: Sequence[str], full: bool) -> str:
    if full or len(shapes) <= _MOST_LISTED:
        return ", ".join(shapes)
    counts = [s + f" x{n}" * (n > 1) for s, n in collections.Counter(shapes).items()]
    return ", ".join(counts[:_MOST_LISTED] + ["..."] * (len(counts) > _MOST_LISTED))


def _tables(report: Report, full: bool, with_code: bool = False) -> Iterator[Table]:
    if report.requires:
        rows = [
            (one.condition, locations.place(one.location) if one.location else "", one.op)
            for one in report.requires
        ]
        yield Table(("requires", "line", "op"), list(dict.fromkeys(rows)))
    if report.contracts:
        clauses = [
            (*(cell or "" for cell in clause[:-1]), clause.status + f" ({n} calls)" * (n > 1))
            for clause, n in collections.Counter(report.contracts).items()
        ]
        yield Table(report.contracts[0]._fields, clauses)
    if report.layers:
        yield Table(("layer", "type", "output"), list(_layer_rows(report.layers, full)))
    if report.shapes:
        heads = "line", "op", "shape", "code"
        lines = [
            (locations.place(at), op, shape, (with_code and locations.source(at)) or "")
            for at, op, shape in report.shapes
        ]
        yield Table(heads[: 3 + with_code], [row[: 3 + with_code] for row in lines])


def _layer_rows(layers: Sequence[LayerShapes], full: bool) -> Iterator[tuple[str, str, str]]:
    """One row for a block that repeats, and one for a layer with those that keep its shape."""
    keys, start = [(layer.type, layer.outputs) for layer in layers], 0
    while start < len(layers):
        length, times = (1, 1) if full else _repeats(keys, start)
        stop, kind = start + length * times, layers[start].type
        if times > 1:
            kind = f"{times} x {kind if length == 1 else counted(length, 'layer')}"
        elif not full:
            while stop < len(keys) and keys[stop][1] == keys[start][1]:
                if _repeats(keys, stop)[1] > 1:
                    break
                stop += 1
            kind += f" and {stop - start - 1} more" * (stop - start > 1)
        names = dict.fromkeys([layers[start].name, layers[stop - 1].name])
        yield " .. ".join(names), kind, _listed(layers[stop - 1].outputs, full)
        start = stop


def _repeats(keys: Sequence[object], start: int) -> tuple[int, int]:
    """The length of the block at `start` whose repeats reach furthest, and how often it comes."""
    best = 1, 1
    for length in range(1, min(_LONGEST_BLOCK, (len(keys) - start) // 2) + 1):
        block = keys[start : start + length]
        starts = itertools.count(start, length)
        times = next(n for n, at in enumerate(starts) if keys[at : at + length] != block)
        if times > 1 and length * times > best[0] * best[1]:
            best = length, times
    return best


def _cut(table: Table, most: int) -> Table:
    rows, kept = table.rows, most // 2
    if len(rows) <= most + 1:
        return table
    gap = [f"... {len(rows) - 2 * kept} more", *[""] * (len(table.heads) - 1)]
    return Table(table.heads, [*rows[:kept], gap, *rows[-kept:]])


def _notes(report: Report) -> list[str]:
    notes = [f"skipped: {one}" for one in report.skipped]
    if report.unknown_ops:
        total, types = counted(sum(report.unknown_ops.values()), "op"), report.unknown_ops
        notes.append(f"{total} could not be followed, and gave fresh sizes: {', '.join(types)}")
    return notes


def _aligned(table: Table) -> str:
    rows = [table.heads, *table.rows]
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(c + " " * (w - width(c)) for c, w in zip(row, widths, strict=True)).rstrip()
        for row in rows
    )
