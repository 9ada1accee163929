"""Feeds what a program does to one stream."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import tensorflow as tf

from tfshapecheck.analysis import locations
from tfshapecheck.analysis.inspection import Inspection
from tfshapecheck.analysis.report import Finding
from tfshapecheck.analysis.stream import DATASET_READS, Stream
from tfshapecheck.analysis.watching.contracts import Contracts
from tfshapecheck.analysis.watching.inputs import Held
from tfshapecheck.analysis.watching.nodes import EagerNode, static
from tfshapecheck.analysis.watching.tensors import MOST_REMEMBERED, Memory, Tensors
from tfshapecheck.core.report import Location
from tfshapecheck.inference.graphs import Node
from tfshapecheck.rules.calls import Element, Value
from tfshapecheck.runtime import callers
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.compat.watching import BACKWARD_FILES, Executed, number_of
from tfshapecheck.runtime.graph import protos
from tfshapecheck.runtime.graph.views import LiveFunction


class Follower:
    def __init__(self, batch: str | None, memory: Memory) -> None:
        self._variables = memory.variables
        self.stream = Stream(batch=batch)
        self._fresh: list[Finding] = []
        self.stream.on_finding = self._fresh.append
        self.stream.labels_every_axis = True
        self.tensors = Tensors(self.stream, memory)
        self.op_count = 0
        self._contracts = Contracts(self.stream, self.tensors)

    def settled_findings(self, is_over: bool = False) -> list[Finding]:
        """Those not given yet. A contract may withdraw one, until its call has ended."""
        if not self._fresh or (self._contracts.is_in_a_call and not is_over):
            return []
        standing = set(self.stream.findings.values())
        found, self._fresh[:] = [one for one in self._fresh if one in standing], []
        return found

    def op(self, op: Executed, results: Sequence[Any]) -> None:
        """Follows an eager op."""
        self.op_count += 1
        if op.type == "VarHandleOp" and len(self._variables) < MOST_REMEMBERED:
            self._variables |= dict.fromkeys(map(number_of, results), callers.here())
        if op.type == "ReadVariableOp":
            self.tensors.set_aside(results, self._variables.get(number_of(op.inputs[0])))
            return
        if op.type in DATASET_READS:
            # Unless `batch` has been told to drop the remainder, it leaves the size open.
            shapes = [private.sizes_of(tf.TensorShape(one)) for one in op.attrs["output_shapes"]]
            if all(shape and shape[0] is None for shape in shapes):
                self.tensors.expect_batches(results)
            return
        self._contracts.end_finished_calls()
        inputs = self.tensors.read(op.inputs)
        sources = [(one.node, one.output) for one in inputs]
        node = EagerNode(op.type, sources, op.attrs, list(map(static, results)))
        values = self.stream.apply(node, [one.value for one in inputs])
        self.tensors.write(results, values, node, inputs)

    def failure(self, op: Executed) -> list[Finding]:
        """What is wrong with an eager op that has raised."""
        with self.held_back() as found:
            self.op(op, ())
        operands = [(one.value, one.node) for one in map(self.tensors.find, op.inputs) if one]
        return self._with_makers(found, operands)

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

    def refusal(
        self, graph: tf.Graph, definition: Any, operands: Sequence[tf.Tensor], at: Location | None
    ) -> list[Finding]:
        """What is wrong with an op that its shape function has kept out of `graph`.

        The arguments of the graph come from `at`.
        """
        with self.held_back():  # a graph is judged only once it is whole
            values = self._unfinished(graph, operands, at)
        attrs = {name: protos.plain(definition.attr, name) for name in definition.attr}
        sources = list(map(LiveFunction(graph).tensor, operands))
        with self.held_back() as found:
            self.stream.apply(EagerNode(definition.op, sources, attrs, ()), values)
        return self._with_makers(found, zip(values, (node for node, _ in sources), strict=True))

    def _with_makers(
        self, findings: list[Finding], operands: Iterable[tuple[Value, Node]]
    ) -> list[Finding]:
        """The stream tells where the sizes of data came from. This adds weights and constants."""
        makers = [
            f"{self.stream.text(value)} comes from {node.type}, at {locations.place(node.line)}"
            for value, node in operands
            if node.line and value.shape and not value.numbers and not self.stream.origins([value])
        ]
        return [dataclasses.replace(one, details=(*one.details, *makers)) for one in findings]

    def _unfinished(
        self, graph: tf.Graph, wanted: Sequence[tf.Tensor], at: Location | None
    ) -> list[Value]:
        """What is known of some tensors of a graph whose tracing has stopped."""
        view, values = LiveFunction(graph), dict[Node, Sequence[Value]]()
        captures = [one for one in getattr(graph, "captures", ()) if tf.is_symbolic_tensor(one[0])]
        if captures:
            outer = self._unfinished(graph.outer_graph, [one for one, _ in captures], at)
            values = {
                view.node(inner.op): [one] for (_, inner), one in zip(captures, outer, strict=True)
            }
        nodes = [node for node in view.listed if node not in values]
        new = [
            n
            for n in nodes
            if n.type == "Placeholder" and n.outputs[0].element is not Element.HANDLE
        ]
        made = self.stream.inputs([(node.outputs[0], node.name) for node in new], at=at)
        values |= {node: [value] for node, value in zip(new, made, strict=True)}
        for node in nodes:
            if node not in values:
                values[node] = self.stream.apply(node, [values[n][i] for n, i in node.inputs])
        return [values[node][index] for node, index in map(view.tensor, wanted)]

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
        stream, tell = self.stream, self.stream.on_finding
        latest = collections.deque[Node](maxlen=1)

        def unless_of_a_gradient(finding: Finding) -> None:
            """A gradient only mirrors the op that it belongs to, which has been judged."""
            nodes = [node for node in latest if node.line == finding.location]
            if tell and not any(BACKWARD_FILES.intersection(n.library_files()) for n in nodes):
                tell(finding)

        stream.on_op, stream.on_finding = lambda node, *_: latest.append(node), unless_of_a_gradient
        try:
            return Inspection(stream, function, arguments).results
        finally:
            stream.on_op, stream.on_finding = None, tell
            stream.facts.memo = {}  # it holds nodes, and so the graph and what that captures


def _view(graph: Any, definition: Any) -> LiveFunction:
    return LiveFunction(graph, bool(protos.plain(definition.attr, private.MUST_COMPILE)))
