"""Visits each step of a function with a store of suspicions, and gathers the report."""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tfshapecheck.analysis import composites
from tfshapecheck.analysis.contracts import Application
from tfshapecheck.analysis.findings import order
from tfshapecheck.analysis.report import Clause, LayerShapes, Report
from tfshapecheck.analysis.roles import CHECKS, roles
from tfshapecheck.analysis.stream import Stream
from tfshapecheck.inference import control_flow
from tfshapecheck.inference.facts import Facts
from tfshapecheck.inference.frames import Frame
from tfshapecheck.inference.graphs import Function, Node, Tensor
from tfshapecheck.inference.proofs import Path, Proofs
from tfshapecheck.inference.records import Record
from tfshapecheck.rules.calls import Element, Value
from tfshapecheck.runtime.compat import private


class LayerCall(NamedTuple):
    """A call of a Keras layer, by the tensors of the function that is analysed."""

    name: str
    type: str
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]


def analyse(
    function: Function,
    name: str,
    batch: str | None = None,
    is_model: bool = False,
    layers: Sequence[LayerCall] = (),
) -> Report:
    """`batch` names the batch axis. In a Keras model it is axis 0 of the inputs."""
    stream = Stream(batch)
    inspection = Inspection(stream, function, is_batched=is_model and batch is None)
    stream.finish(inspection.results)
    return Report(
        name,
        tuple(dict.fromkeys(stream.findings.values())),
        tuple(clause for clauses in inspection.clauses.values() for clause in clauses),
        stream.line_shapes(),
        dict(collections.Counter(stream.unfollowed.values())),
        outputs=inspection.texts(function.results),
        requires=tuple(stream.requires.values()),
        layers=tuple(
            LayerShapes(one.name, one.type, *map(inspection.texts, (one.inputs, one.outputs)))
            for one in layers
        ),
    )


class Inspection:
    """Runs a function on `arguments`, or else on inputs that the stream has not seen."""

    def __init__(
        self,
        stream: Stream,
        function: Function,
        arguments: Sequence[Value] | None = None,
        is_batched: bool = False,
    ) -> None:
        self.stream, self.proofs = stream, Proofs(function)
        self.clauses: dict[tuple[Path, Record], list[Clause]] = {}  # a loop's last round counts
        self.roles = functools.cache(roles)
        self.ordered: set[tuple[Function, bool]] = set()
        if arguments is None:
            arguments = _unseen(stream, function, is_batched)
        bound = zip(function.arguments, arguments, strict=False)
        self._frame = _Frame(self, (), function, stream.facts, bound, None, False)
        self.results = self._frame.run()

    def texts(self, tensors: Sequence[Tensor]) -> tuple[str, ...]:
        """The named shapes of tensors of the outermost function."""
        return tuple(self.stream.text(self._frame.value(one), None, False) for one in tensors)


def _unseen(stream: Stream, function: Function, is_batched: bool) -> list[Value]:
    """A variable, or a constant that the function has captured, is no input."""
    captures = set(function.captures)
    own = [
        node
        for node in function.arguments
        if node not in captures and node.outputs[0].element is not Element.HANDLE
    ]
    found = stream.inputs([(node.outputs[0], node.name) for node in own], is_batched)
    values = dict(zip(own, found, strict=True))
    return [values.get(node) or stream.parameter(node.outputs[0]) for node in function.arguments]


class _Frame(Frame):
    def __init__(
        self,
        inspection: Inspection,
        path: Path,
        function: Function,
        facts: Facts,
        arguments: Iterable[tuple[Node, Value]],
        outer: Frame | None,
        is_compiled: bool,
    ) -> None:
        super().__init__(function, facts, arguments, outer)
        self._inspection, self._path = inspection, path
        self._roles = inspection.roles(function)
        self._is_compiled = is_compiled or function.is_compiled

    def run(self, quiet: bool = False) -> list[Value]:
        inspection, function, judge = self._inspection, self.function, self._inspection.stream
        with judge.nested(self.facts, quiet):
            for step in function.steps():
                if isinstance(step, Record):
                    rows = inspection.proofs.open_rows(self._path, step)
                    clauses = Application(judge, self, step, rows, self._is_compiled).apply()
                    inspection.clauses[self._path, step] = clauses
                elif step not in self.values:
                    judge.places[function] = step
                    self._visit(step)
        if (function, self._is_compiled) not in inspection.ordered:
            inspection.ordered.add((function, self._is_compiled))
            found = order.findings(function, self._roles, self._is_compiled)
            with judge.nested(self.facts):
                judge.is_quiet = False  # a check is out of order whatever the sizes
                for one in found:
                    judge.report(one)
        return list(map(self.value, function.results))

    def enter(self, entry: control_flow.Entry) -> list[Value]:
        is_pruned = entry.node not in self.function.running
        return _Frame(
            self._inspection,
            (*self._path, (entry.node, entry.function)),
            entry.function,
            entry.facts.given() if is_pruned else entry.facts,
            entry.bound,
            self if entry.is_inner else None,
            self._is_compiled or bool(entry.node.attr(private.MUST_COMPILE)),
            # A branch that is chosen by sizes may be one that the sizes at fault never take.
        ).run(quiet=is_pruned or entry.depends_on_sizes)

    def _visit(self, node: Node) -> None:
        stream, role = self._inspection.stream, self._roles.get(node)
        is_running = node in self.function.running  # what is pruned can neither fail nor vouch
        inputs: Sequence[Value] = list(map(self.value, node.inputs))
        if role:
            outputs: Sequence[Value] = list(map(self.facts.unknown, node.outputs))
            if role not in CHECKS and is_running:
                stream.demands.take_assert(node, role, inputs[0])
        elif node.type in control_flow.RULES:
            outputs = self.outputs(node, inputs)
            stream.show(node, outputs)
        else:
            is_guarded = self._is_compiled and order.has_own_check(self.function, node, self._roles)
            if is_running:
                composites.look(stream, node, self.value)
            outputs = stream.apply(node, inputs, is_running, is_guarded)
        self.values[node] = outputs
