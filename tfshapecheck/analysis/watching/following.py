"""Feeds what a program does to one stream."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

from tfshapecheck.analysis.inspection import Inspection
from tfshapecheck.analysis.report import Finding
from tfshapecheck.analysis.stream import DATASET_READS, Stream
from tfshapecheck.analysis.watching.contracts import Contracts
from tfshapecheck.analysis.watching.inputs import Held
from tfshapecheck.analysis.watching.nodes import EagerNode, static
from tfshapecheck.analysis.watching.tensors import Tensors
from tfshapecheck.rules.calls import Element, Value
from tfshapecheck.runtime import callers
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.compat.watching import Executed
from tfshapecheck.runtime.graph import protos
from tfshapecheck.runtime.graph.views import LiveFunction


class Follower:
    def __init__(self, batch: str | None) -> None:
        self.stream = Stream(batch=batch)
        self._fresh: list[Finding] = []
        self.stream.on_finding = self._fresh.append
        self.stream.labels_every_axis = True
        self.tensors = Tensors(self.stream)
        self.op_count = 0
        self._contracts = Contracts(self.stream, self.tensors)
        self._graphs: weakref.WeakKeyDictionary[tf.Graph, dict[str, list[Value]]]
        self._graphs = weakref.WeakKeyDictionary()

    def settled_findings(self, is_over: bool = False) -> list[Finding]:
        """Those not given yet. A contract may withdraw one, until its call has ended."""
        if not self._fresh or (self._contracts.is_in_a_call and not is_over):
            return []
        standing = set(self.stream.findings.values())
        found, self._fresh[:] = [one for one in self._fresh if one in standing], []
        return found

    def op(self, op: Executed, results: Sequence[Any]) -> None:
        """Follows an eager op. One that has failed has no results."""
        self.op_count += 1
        if op.type == "ReadVariableOp":
            self.tensors.set_aside(results)
            return
        if op.type in DATASET_READS:
            # Unless `batch` has been told to drop the remainder, it leaves the size open.
            shapes = [private.sizes_of(tf.TensorShape(one)) for one in op.attrs["output_shapes"]]
            if all(shape and shape[0] is None for shape in shapes):
                self.tensors.expect_batches(results)
            return
        self._contracts.end_finished_calls()
        inputs = self.tensors.read(op.inputs)
        sources = [(one.node, one.index) for one in inputs]
        node = EagerNode(op.type, sources, op.attrs, list(map(static, results)))
        values = self.stream.apply(node, [one.value for one in inputs])
        self.tensors.write(results, values, node, inputs)

    def call(self, function: Any, arguments: Sequence[Any], results: Sequence[Any]) -> None:
        """Follows the call of a traced function."""
        self._contracts.end_finished_calls()
        view, tensors = _view(function.graph, function.cached_definition), self.tensors
        given = list(zip(view.arguments, arguments, strict=False))
        captured = len(function.graph.external_captures)
        new = [
            Held(node.name, one)
            for node, one in given[: len(given) - captured]
            if tensors.is_new(one)
        ]
        tensors.adopt(new, tensors.rows_of(new), callers.here())
        values = self._inspected(view, [one.value for one in tensors.read(arguments)])
        node = EagerNode("PartitionedCall", (), {}, list(map(static, results)))
        tensors.write(results, map(self.stream.facts.completed, values, node.outputs), node, ())

    def check(self, *check: Any) -> None:
        """Follows an eager check that has passed."""
        self.op_count += 1
        self._contracts.take(*check)

    def trace(self, function: Any) -> None:
        """Follows a function whose calls cannot be seen, such as those of `tf.data`."""
        self._inspected(_view(function.graph, function.function_def), None)

    def value(self, tensor: Any) -> Value:
        """Of an eager tensor, or of one in a graph that is still being traced."""
        if not tf.is_symbolic_tensor(tensor):
            return self.tensors.read([tensor])[0].value
        return self.catch_up(tensor.graph)[tensor.op.name][tensor.value_index]

    def assign(self, tensor: Any, value: Value) -> None:
        """From now on, the ops that read `tensor` get `value`."""
        if tf.is_symbolic_tensor(tensor):
            self.catch_up(tensor.graph)[tensor.op.name][tensor.value_index] = value
        else:
            self.tensors.assign(tensor, value)

    def catch_up(self, graph: tf.Graph) -> dict[str, list[Value]]:
        """Follows the ops that an unfinished graph has gained. They are judged once it is whole."""
        values, view = self._graphs.setdefault(graph, {}), LiveFunction(graph)
        nodes = [view.node(op) for op in graph.operations[len(values) :]]
        outer = {inner.op: one for one, inner in getattr(graph, "captures", ())}
        new = [one for one in nodes if one.type == "Placeholder" and one.op not in outer]
        new = [one for one in new if one.outputs[0].element is not Element.HANDLE]
        made = self.stream.inputs([(one.outputs[0], one.name) for one in new], at=callers.here())
        arguments = dict(zip(new, made, strict=True))
        with self.held_back():
            for node in nodes:
                if node in arguments or node.op in outer:
                    values[node.name] = [arguments.get(node) or self.value(outer[node.op])]
                else:
                    inputs = [values[one.name][index] for one, index in node.inputs]
                    values[node.name] = list(self.stream.apply(node, inputs))
        return values

    def refusal(self, graph: tf.Graph, definition: Any, operands: Sequence[tf.Tensor]) -> None:
        """Follows an op that its shape function has kept out of `graph`."""
        values, view = list(map(self.value, operands)), LiveFunction(graph)
        attrs = {name: protos.plain(definition.attr, name) for name in definition.attr}
        self.stream.apply(
            EagerNode(definition.op, [*map(view.tensor, operands)], attrs, ()), values
        )

    @contextlib.contextmanager
    def held_back(self) -> Iterator[list[Finding]]:
        """Gathers the block's findings, and leaves the stream free to make them again."""
        stream, found = self.stream, []  # type: ignore[var-annotated]
        before, tell = set(stream.findings), stream.on_finding
        stream.on_finding = found.append
        try:
            yield found
        finally:
            stream.on_finding = tell
            for key in set(stream.findings) - before:
                del stream.findings[key]

    def _inspected(
        self, function: LiveFunction, arguments: Sequence[Value] | None
    ) -> Sequence[Value]:
        self.op_count += len(function.listed)
        try:
            return Inspection(self.stream, function, arguments).results
        finally:
            self.stream.facts.memo = {}  # it holds nodes, and so the graph and what that captures


def _view(graph: Any, definition: Any) -> LiveFunction:
    return LiveFunction(graph, bool(protos.plain(definition.attr, private.MUST_COMPILE)))
