"""One run of the analysis through one function."""

from __future__ import annotations

from dataclasses import dataclass, field

from tfshapecheck.analysis.graphs import Tensor
from tfshapecheck.analysis.records import Records, Reference
from tfshapecheck.analysis.values import Value


@dataclass
class Frame:
    records: Records
    is_compiled: bool
    outer: Frame | None  # of a branch or a loop's body, whose contracts may read its tensors
    values: dict[Tensor, Value] = field(default_factory=dict)

    def find(self, reference: Reference | None) -> Value | None:
        if reference is None:
            return None
        if reference.depth:
            inner = reference._replace(depth=reference.depth - 1)
            return self.outer.find(inner) if self.outer else None
        node = self.records.node(reference)
        return self.values.get((node.name, reference.output)) if node else None

    def refine(self, reference: Reference | None, value: Value) -> None:
        """Gives a tensor of unknown rank the shape that a check has established."""
        if reference and not reference.depth and (node := self.records.node(reference)):
            self.values[node.name, reference.output] = value
