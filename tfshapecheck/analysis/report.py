"""What `verify` found, as data, text, HTML and JSON."""

from __future__ import annotations

import collections
import html
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tfshapecheck.core.errors import width
from tfshapecheck.inference.graphs import Node

PROVED, AT_RUN_TIME, NOT_ENFORCED, FAILS = "proved", "checked at run time", "not enforced", "fails"

SEVERITIES = {
    "never": "error",
    "coincidence": "error",
    "self-broadcast": "error",
    "order": "error",
    "early-read": "warning",
    "untied-assert": "warning",
    "dropped-assert": "warning",
    "not-enforced": "warning",
}


class Finding(NamedTuple):
    kind: str
    message: str
    line: str | None  # "file.py:12"; of an export's ops, only the contracts' lines are known

    @classmethod
    def at(cls, node: Node, kind: str, message: str) -> Finding:
        return cls(kind, message, node.line and str(node.line))

    @property
    def severity(self) -> str:
        return SEVERITIES[self.kind]

    def __str__(self) -> str:
        return f"{self.line + ': ' if self.line else ''}{self.severity}: {self.message}"


def title(node: Node) -> str:
    """What to call an op. Without a line, only its name can lead to it."""
    return node.type if node.line else f"{node.type} {node.name}"


class Clause(NamedTuple):
    """What a contract asks of one value, or in `where`."""

    contract: str
    line: str | None
    value: str
    spec: str
    shape: str
    status: str


class LineShape(NamedTuple):
    """The last tensor that a line of the user's code makes."""

    line: str
    op: str
    shape: str


class _Table(NamedTuple):
    heads: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True, repr=False)
class Report:
    """The result of `verify`."""

    name: str
    findings: Sequence[Finding]
    contracts: Sequence[Clause] = ()
    shapes: Sequence[LineShape] = ()
    unknown_ops: Mapping[str, int] | None = None  # how many of each type gave fresh sizes

    @property
    def ok(self) -> bool:
        """Whether no finding is an error."""
        return all(finding.severity != "error" for finding in self.findings)

    def __repr__(self) -> str:
        parts = ["\n".join([self._headline(), *(f"  {finding}" for finding in self.findings)])]
        parts += map(_aligned, self._tables())
        return "\n\n".join([*parts, *self._notes()])

    def _repr_html_(self) -> str:
        def tags(tag: str, texts: Sequence[Any]) -> str:
            return "".join(f"<{tag}>{html.escape(str(text))}</{tag}>" for text in texts)

        tables = [
            f"<table><tr>{tags('th', heads)}</tr>"
            + "".join(f"<tr>{tags('td', row)}</tr>" for row in rows)
            + "</table>"
            for heads, rows in self._tables()
        ]
        findings = f"<ul>{tags('li', self.findings)}</ul>" if self.findings else ""
        return (
            tags("h4", [self._headline()]) + findings + "".join(tables) + tags("p", self._notes())
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "ok": self.ok,
            "findings": [{"severity": one.severity, **one._asdict()} for one in self.findings],
            "contracts": [one._asdict() for one in self.contracts],
            "shapes": [one._asdict() for one in self.shapes],
            "unknown_ops": dict(self.unknown_ops or {}),
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)

    def _headline(self) -> str:
        counts = collections.Counter(finding.severity for finding in self.findings)
        found = [_counted(count, severity) for severity, count in sorted(counts.items())]
        return f"{self.name}: {', '.join(found) or 'no findings'}"

    def _tables(self) -> Iterator[_Table]:
        if self.contracts:
            rows = [
                (*(cell or "" for cell in clause[:-1]), clause.status + f" ({n} calls)" * (n > 1))
                for clause, n in collections.Counter(self.contracts).items()
            ]
            yield _Table(Clause._fields, rows)
        if self.shapes:
            yield _Table(LineShape._fields, self.shapes)

    def _notes(self) -> list[str]:
        if not self.unknown_ops:
            return []
        total = _counted(sum(self.unknown_ops.values()), "op")
        return [
            f"{total} could not be followed, and gave fresh sizes: {', '.join(self.unknown_ops)}"
        ]


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _aligned(table: _Table) -> str:
    rows = [table.heads, *table.rows]
    widths = [max(map(width, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(c + " " * (w - width(c)) for c, w in zip(row, widths, strict=True)).rstrip()
        for row in rows
    )
