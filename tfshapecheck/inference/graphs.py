"""One view of a function, whether it is being traced, finished, or stored in an export."""

from __future__ import annotations

import abc
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from tfshapecheck.core.ordering import parts_first
from tfshapecheck.core.report import Location
from tfshapecheck.inference.records import Kind, Record
from tfshapecheck.rules.calls import Static


class Node(abc.ABC):
    name: str
    type: str
    inputs: Sequence[Tensor]
    controls: Sequence[Node]
    outputs: tuple[Static, ...]

    @abc.abstractmethod
    def attr(self, name: str) -> Any:
        """Plain Python, with tuples for lists and tensors; None if there is no such attribute."""

    @abc.abstractmethod
    def callee(self, name: str) -> Function:
        """The function that an attribute has named."""

    def stack(self) -> Iterator[Location]:
        """The user's lines that made the op, innermost first. An export has none."""
        return iter(())

    def library_files(self) -> list[str]:
        """The files that the call passed through from the user's line to the op, last first."""
        return []

    @functools.cached_property
    def line(self) -> Location | None:
        return next(self.stack(), None)

    @property
    def predecessors(self) -> list[Node]:
        return [*(node for node, _ in self.inputs), *self.controls]


Tensor: TypeAlias = tuple[Node, int]  # a node, and one of its outputs


class Function(abc.ABC):
    name: str  # as in Python
    is_compiled: bool
    arguments: Sequence[Node]
    results: Sequence[Tensor]
    effects: Sequence[Node]  # these run even if nothing reads them
    listed: Sequence[Node]  # every node, in the order of their making
    records: Sequence[Record]  # its checks, in order

    @abc.abstractmethod
    def find(self, name: str) -> Node | None:
        """The node that had this name when the function was traced."""

    @property
    def captures(self) -> Sequence[Node]:
        """The arguments that stand for tensors from outside, as far as that is known."""
        return ()

    @functools.cached_property
    def nodes(self) -> list[Node]:
        """In the order of their making, unless an edge that was added later forbids it."""
        return parts_first(self.listed, lambda node: list(node.predecessors)[::-1], set())

    @functools.cached_property
    def positions(self) -> Mapping[Node, int]:
        return {node: index for index, node in enumerate(self.nodes)}

    @functools.cached_property
    def running(self) -> set[Node]:
        """The nodes that pruning keeps."""
        return ancestors([*(node for node, _ in self.results), *self.effects])

    @functools.cached_property
    def consumers(self) -> Mapping[Node, list[Node]]:
        found: dict[Node, list[Node]] = {node: [] for node in self.nodes}
        for node in self.nodes:
            for other in dict.fromkeys(node.predecessors):
                found[other].append(node)
        return found

    @functools.cached_property
    def record_positions(self) -> Mapping[Record, int]:
        """For each check, the position of the last node before it."""
        found, position = {}, 0
        for record in self.records:
            needed = [self.find(record.after), *(node for node, _ in self.checked(record))]
            position = max([position, *(self.positions[node] for node in needed if node)])
            found[record] = position
        return found

    @functools.cached_property
    def endings(self) -> Mapping[int, Record]:
        """The record that ends each call, by its scope."""
        return {record.scope: record for record in self.records if record.kind is Kind.RESULT}

    def steps(self) -> Iterator[Node | Record]:
        """The nodes and the checks, as they were traced."""
        waiting = list(self.record_positions.items())[::-1]
        for position, node in enumerate(self.nodes):
            yield node
            while waiting and waiting[-1][1] == position:
                yield waiting.pop()[0]

    def checked(self, record: Record) -> dict[Tensor, str]:
        """What `record` calls each tensor of this function that it checks."""
        return {
            (node, row.tensor.output): row.name
            for row in record.rows
            if row.tensor and not row.tensor.depth and (node := self.find(row.tensor.node))
        }


def ancestors(nodes: Iterable[Node]) -> set[Node]:
    """`nodes` and all that they wait for."""
    stack, seen = list(nodes), set()
    while stack:
        node = stack.pop()
        if node not in seen:
            seen.add(node)
            stack += node.predecessors
    return seen
