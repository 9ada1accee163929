"""What the checks of one graph share."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf

from tfshapecheck.inference.records import Record
from tfshapecheck.runtime.compat.control_edges import HeldReaders

_ATTRIBUTE = "_tfshapecheck_notes"


@dataclass
class Notes:
    texts: dict[str, Any] = field(default_factory=dict)  # constants, by their words
    shapes: dict[Any, Any] = field(default_factory=dict)  # the vector read, by its tensor's ref
    checked: dict[tf.Operation, list[Any]] = field(default_factory=dict)  # each check's tensors
    readers: HeldReaders | None = None
    provers: dict[Any, Any] = field(default_factory=dict)  # by where in the graph they are used
    records: list[Record] = field(default_factory=list)
    carried: dict[tf.Operation, list[bytes]] = field(default_factory=dict)  # the same, for exports
    record_count: int = 0
    scopes: dict[int, int] = field(default_factory=dict)  # the first record, by a state's id


def of(graph: tf.Graph) -> Notes:
    """The graph holds its own notes: they refer to it, so a table of them would keep it alive."""
    if not hasattr(graph, _ATTRIBUTE):
        setattr(graph, _ATTRIBUTE, Notes())
    notes: Notes = getattr(graph, _ATTRIBUTE)
    return notes
