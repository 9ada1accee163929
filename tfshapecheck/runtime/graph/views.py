"""Views of the functions that are traced in this process. Each part is read on demand."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

from tfshapecheck.core.report import Location
from tfshapecheck.core.sizes.algebra import Unsupported
from tfshapecheck.inference.graphs import Function, Node, Tensor
from tfshapecheck.inference.records import Record
from tfshapecheck.rules.calls import Element, Static
from tfshapecheck.runtime import callers
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.graph import graph_notes, protos


class LiveNode(protos.WithAttributes):
    def __init__(self, op: tf.Operation, owner: LiveFunction) -> None:
        self.op, self.type, self._owner, self._read = op, op.type, owner, {}
        self.outputs = tuple(
            [_static(private.sizes_of(one.shape), one.dtype) for one in op.outputs]
        )

    @functools.cached_property
    def name(self) -> str:  # type: ignore[override]
        return self.op.name  # type: ignore[no-any-return]

    @functools.cached_property
    def inputs(self) -> Sequence[Tensor]:  # type: ignore[override]
        return list(map(self._owner.tensor, self.op.inputs))

    @functools.cached_property
    def controls(self) -> Sequence[Node]:  # type: ignore[override]
        return list(map(self._owner.node, self.op.control_inputs))

    @functools.cached_property
    def attrs(self) -> Any:
        return self.op.node_def.attr

    def callee(self, name: str) -> Function:
        return self._owner.callee(name)

    def stack(self) -> Iterator[Location]:
        for frame in self._frames():
            if callers.is_users_frame(frame.filename, frame.name):
                yield Location(frame.filename, frame.lineno)
            elif frame.filename.startswith(callers.ANALYSIS_FOLDER):  # the rest called `verify`
                return

    def library_files(self) -> list[str]:
        inner = itertools.takewhile(
            lambda frame: not callers.is_users_frame(frame.filename, frame.name), self._frames()
        )
        return [frame.filename for frame in inner]

    def _frames(self) -> Iterator[Any]:
        stack = self.op.traceback or ()
        return (stack[index] for index in reversed(range(len(stack))))


class LiveFunction(protos.Recorded):
    def __init__(self, graph: Any, is_compiled: bool = False) -> None:
        self.graph, self.is_compiled = graph, is_compiled
        self.name = protos.python_name(graph.name)
        self._nodes: dict[tf.Operation, LiveNode] = {}
        self._callees: dict[str, Function] = {}

    def node(self, op: tf.Operation) -> LiveNode:
        if (found := self._nodes.get(op)) is None:
            found = self._nodes[op] = LiveNode(op, self)
        return found

    def tensor(self, tensor: Any) -> Tensor:
        op = tensor.op
        return self._nodes.get(op) or self.node(op), tensor.value_index

    def callee(self, name: str) -> Function:
        if name not in self._callees:
            found = private.called_function(self.graph, name)
            if not isinstance(found, private.AtomicFunction):  # a v1 Defun
                raise Unsupported
            self._callees[name] = (
                protos.StoredFunction(found.cached_definition, {}, self.callee)
                if private.traced_graph(found) is None  # such as a check, which is written out
                else self._view(private.traced_graph(found))
            )
        return self._callees[name]

    def _view(self, graph: Any) -> LiveFunction:
        return LiveFunction(graph)

    @functools.cached_property
    def arguments(self) -> Sequence[Node]:  # type: ignore[override]
        return [self.node(tensor.op) for tensor in self.graph.inputs]

    @property
    def captures(self) -> Sequence[Node]:
        return [self.node(tensor.op) for tensor in self.graph.internal_captures]

    @functools.cached_property
    def results(self) -> Sequence[Tensor]:  # type: ignore[override]
        return list(map(self.tensor, self.graph.outputs))

    @functools.cached_property
    def effects(self) -> Sequence[Node]:  # type: ignore[override]
        return list(map(self.node, self.graph.control_outputs))

    @functools.cached_property
    def listed(self) -> Sequence[Node]:  # type: ignore[override]
        return list(map(self.node, self.graph.get_operations()))

    @functools.cached_property
    def _stored(self) -> tuple[dict[str, Node], list[Record]]:
        if records := graph_notes.of(self.graph).records:  # or else it may have been loaded
            return {node.name: node for node in self.listed}, list(records)
        return super()._stored


@functools.lru_cache(maxsize=1024)
def _static(shape: tuple[int | None, ...] | None, dtype: tf.DType) -> Static:
    return Static(shape, protos.ELEMENTS.get(dtype.as_datatype_enum, Element.OTHER))
