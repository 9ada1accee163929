"""What an analysis found, as data."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tfshapecheck.analysis import locations, rendering
from tfshapecheck.core.report import Location
from tfshapecheck.inference.graphs import Node

PROVED, AT_RUN_TIME, NOT_ENFORCED, FAILS = "proved", "checked at run time", "not enforced", "fails"
ERROR, WARNING = "error", "warning"

# Every kind of finding, and the severity that it has unless the finding says otherwise.
SEVERITIES = {
    "never": ERROR,
    "coincidence": ERROR,
    "self-broadcast": ERROR,
    "scramble": ERROR,
    "pinned": WARNING,
    "no-effect": WARNING,
    "mixes-examples": WARNING,
    "squeeze": WARNING,
    "stricter": WARNING,
    "order": ERROR,
    "early-read": WARNING,
    "untied-assert": WARNING,
    "dropped-assert": WARNING,
    "not-enforced": WARNING,
    "no-checkpoint": WARNING,
}


@dataclass(frozen=True)
class Finding:
    """One likely bug. `str(finding)` is one line, and `finding.text()` tells all.

    Attributes:
        kind: Such as `"scramble"`.
        message: What is wrong, in one sentence.
        location: The `file` and `line` to look at. None for an op of an export.
        details: Lines that show the operands' shapes, and where each size came from.
        fix: What is likely to mend it.
        severity: `"error"` or `"warning"`.
    """

    kind: str
    message: str
    location: Location | None = None
    details: tuple[str, ...] = field(default=(), compare=False)
    fix: str | None = field(default=None, compare=False)
    severity: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "severity", self.severity or SEVERITIES[self.kind])

    @classmethod
    def at(cls, node: Node, kind: str, message: str, **rest: Any) -> Finding:
        return cls(kind, message, node.line, **rest)

    @property
    def line(self) -> str | None:
        """Such as `"model.py:12"`."""
        return self.location and str(self.location)

    @property
    def place(self) -> str | None:
        """The same, with the path that leads to the file."""
        return self.location and locations.place(self.location)

    @property
    def source(self) -> str | None:
        """The line of code, if its file can be read."""
        return self.location and locations.source(self.location)

    def __str__(self) -> str:
        return f"{f'{self.place}: ' if self.place else ''}{self.severity}: {self.message}"

    def text(self) -> str:
        """The message, the line of code, the details and the fix."""
        return "\n    ".join([f"{self} [{self.kind}]", *rendering.explanation(self)])

    def to_dict(self) -> dict[str, Any]:
        names = "severity", "kind", "message", "line", "place", "source", "fix"
        return {name: getattr(self, name) for name in names} | {"details": list(self.details)}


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

    location: Location
    op: str
    shape: str

    @property
    def line(self) -> str:
        return str(self.location)


class Requirement(NamedTuple):
    """What an op demands of the inputs' sizes, where that is no finding."""

    condition: str  # such as "h % 32 == 0"
    location: Location | None
    op: str

    @property
    def line(self) -> str | None:
        return self.location and str(self.location)

    def __str__(self) -> str:
        return self.condition


class LayerShapes(NamedTuple):
    """One call of a Keras layer."""

    name: str
    type: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Report:
    """What `verify` or `watch` has found.

    Attributes:
        findings: Each `Finding`.
        outputs: The named shape of each result.
        requires: What the ops demand of the inputs: each has a `condition`, a `line` and an `op`.
        layers: For a Keras model, each layer's `name`, `type`, `inputs` and `outputs`.
        contracts: How each clause of each contract stands.
        shapes: The last tensor that each line makes.
        unknown_ops: How many ops of each type could not be followed, and gave fresh sizes.
        skipped: A sentence for each thing that could not be looked at.
        silenced: The findings that are ignored, and those on asserts in installed libraries.
    """

    name: str
    findings: Sequence[Finding]
    contracts: Sequence[Clause] = ()
    shapes: Sequence[LineShape] = ()
    unknown_ops: Mapping[str, int] = field(default_factory=dict)
    outputs: Sequence[str] = ()
    requires: Sequence[Requirement] = ()
    layers: Sequence[LayerShapes] = ()
    skipped: Sequence[str] = ()
    silenced: Sequence[Finding] = ()

    @property
    def ok(self) -> bool:
        """Whether no finding is an error."""
        return all(finding.severity != ERROR for finding in self.findings)

    def text(self, full: bool = False) -> str:
        """What `print` shows. With `full`, no row is folded, cut or silenced."""
        return rendering.text(self, full)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return rendering.markup(self)

    def to_dict(self) -> dict[str, Any]:
        """All of it as plain data."""
        return {
            "name": self.name,
            "ok": self.ok,
            "findings": [one.to_dict() for one in self.findings],
            "outputs": list(self.outputs),
            "requires": list(map(_plain, self.requires)),
            "layers": list(map(_plain, self.layers)),
            "contracts": list(map(_plain, self.contracts)),
            "shapes": list(map(_plain, self.shapes)),
            "unknown_ops": dict(self.unknown_ops),
            "skipped": list(self.skipped),
            "silenced": [one.to_dict() for one in self.silenced],
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)


def _plain(row: Any) -> dict[str, Any]:
    fields = {k: list(v) if type(v) is tuple else v for k, v in row._asdict().items()}
    if "location" not in fields:
        return fields
    at: Any = fields.pop("location")
    return {"line": row.line, "place": at and locations.place(at), **fields}
