"""Reads the contracts that `runtime.recording` wrote into a function."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tfshapecheck.analysis.graphs import Function, Node, StaticShape, Tensor
from tfshapecheck.core.errors import SpecError
from tfshapecheck.runtime.recording import ATTRIBUTE, FORMAT


class Reference(NamedTuple):
    depth: int  # how many branches or loops further out the tensor is
    node: str
    output: int


class RecordedRow(NamedTuple):
    name: str
    spec: str
    shape: StaticShape
    tensor: Reference | None
    checks_values: bool


@dataclass(frozen=True, eq=False)
class Record:
    number: int
    scope: int  # the number of the first check that shares names with this one
    kind: str  # "entry", "result" or "inline"
    subject: str
    at: str | None
    caller: str | None
    level: str
    deferred: bool
    op: str | None
    rows: Sequence[RecordedRow]
    where: Sequence[str]
    given: Mapping[str, Any]


class Records:
    """A function's contracts, each with the position of the last node before it."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self._nodes = {node.name: node for node in function.nodes if node.type != "Placeholder"}
        found = []
        for node in function.nodes:
            if ATTRIBUTE in node.attrs:
                found += [(record, node) for record in self._read(node)]
        self.positions: dict[Record, int] = {}
        self.after: dict[int, list[Record]] = {}
        position = 0
        for record, carrier in sorted(found, key=lambda pair: pair[0].number):
            needed = [carrier.name, *(name for name, _ in self.checked(record))]
            position = max(position, *(function.positions[name] for name in needed))
            self.positions[record] = position
            self.after.setdefault(position, []).append(record)
        self._following, limit = {}, len(function.nodes)
        for record, position in reversed(self.positions.items()):
            self._following[record] = limit
            limit = position if record.op else limit
        self.results = {one.scope: one for one in self.positions if one.kind == "result"}

    def following(self, record: Record) -> int:
        """The position of the next contract that has a run-time check, or else of the end."""
        return self._following[record]

    def node(self, reference: Reference) -> Node | None:
        return self._nodes.get(reference.node)

    def checked(self, record: Record) -> dict[Tensor, str]:
        """What `record` calls each tensor of this function that it checks."""
        return {
            (node.name, row.tensor.output): row.name
            for row in record.rows
            if row.tensor and not row.tensor.depth and (node := self.node(row.tensor))
        }

    def _read(self, node: Node) -> list[Record]:
        try:
            header, *texts = node.attrs[ATTRIBUTE].list.s
            version, _, name = header.decode().partition(" ")
            if version != str(FORMAT):
                raise SpecError(
                    f"the contracts of {self.function.name} are recorded in format {version};"
                    " upgrade tfshapecheck to read them"
                )
            if node.type == "Placeholder":
                self._nodes[name] = node
            elif name != node.name:  # a copy, made by a transformation
                return []
            return [_record(json.loads(text)) for text in texts]
        except SpecError:
            raise
        except (ValueError, TypeError, KeyError) as error:
            raise SpecError(f"the contract recorded on {node.name} is damaged: {error}") from None


def _record(fields: dict[str, Any]) -> Record:
    fields["rows"] = [
        RecordedRow(
            name,
            spec,
            None if shape is None else tuple(shape),
            Reference(*tensor) if tensor else None,
            values,
        )
        for name, spec, shape, tensor, values in fields["rows"]
    ]
    return Record(**fields)
