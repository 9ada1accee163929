"""Visits each step of a function with a store of suspicions, and gathers the report."""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tfshapecheck.analysis import guesses
from tfshapecheck.analysis.contracts import Application
from tfshapecheck.analysis.demands import Demands
from tfshapecheck.analysis.findings import order
from tfshapecheck.analysis.judging import Judge, Scope
from tfshapecheck.analysis.report import Clause, LayerShapes, LineShape, Report
from tfshapecheck.analysis.roles import CHECKS, roles
from tfshapecheck.core.report import Location
from tfshapecheck.inference import control_flow
from tfshapecheck.inference.facts import Facts
from tfshapecheck.inference.frames import Frame
from tfshapecheck.inference.graphs import Function, Node, Tensor
from tfshapecheck.inference.proofs import Path, Proofs
from tfshapecheck.inference.records import Record
from tfshapecheck.rules.calls import Value
from tfshapecheck.runtime.compat import private

_UNSHOWN = ("Const", "Identity", "Placeholder", "ReadVariableOp")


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
    proofs = Proofs(function)
    inspection = Inspection(function, proofs)
    findings = dict(inspection.judge.findings)
    sizes = [size or 0 for node in function.arguments for size in node.outputs[0].shape or ()]
    if inspection.clauses and max(sizes, default=0) > 1:
        # A contract's names differ even where the example's sizes are equal. Tracing has turned
        # those sizes into constants, so only what names alone reveal can be trusted here.
        for key, finding in Inspection(function, proofs, True).judge.findings.items():
            if finding.kind in ("coincidence", "self-broadcast"):
                findings.setdefault(key, finding)
    return Report(
        name,
        tuple(dict.fromkeys(findings.values())),
        tuple(clause for clauses in inspection.clauses.values() for clause in clauses),
        inspection.line_shapes(),
        dict(collections.Counter(node.type for node in inspection.demands.unfollowed)),
        outputs=inspection.texts(function.results),
        layers=tuple(
            LayerShapes(one.name, one.type, *map(inspection.texts, (one.inputs, one.outputs)))
            for one in layers
        ),
    )


class Inspection:
    def __init__(self, function: Function, proofs: Proofs, keeps_examples: bool = False) -> None:
        facts = Facts(floor=1)
        facts.keeps_examples = keeps_examples
        self.proofs = proofs
        self.judge = Judge(facts)
        self.demands = Demands(self.judge)
        self.clauses: dict[tuple[Path, Record], list[Clause]] = {}  # a loop's last round counts
        self.roles = functools.cache(roles)
        self.ordered: set[tuple[Function, bool]] = set()
        self.shown: dict[Location, tuple[Node, Value, Facts, tuple[Scope, ...]]] = {}
        self.arguments = [self._argument(node) for node in function.arguments]
        bound = zip(function.arguments, self.arguments, strict=True)
        self._frame = _Frame(self, (), function, facts, bound, None, False)
        self.results = self._frame.run()

    def texts(self, tensors: Sequence[Tensor]) -> tuple[str, ...]:
        """The named shapes of tensors of the outermost function."""
        shapes, naming = (self._frame.value(one).shape for one in tensors), self.judge.naming()
        return tuple("?" if shape is None else naming.text(shape) for shape in shapes)

    def line_shapes(self) -> tuple[LineShape, ...]:
        naming = functools.cache(self.judge.naming)
        return tuple(
            LineShape(line, node.type, naming(scopes, facts).text(value.shape))
            for line, (node, value, facts, scopes) in self.shown.items()
        )

    def _argument(self, node: Node) -> Value:
        facts, static = self.judge.facts, node.outputs[0].shape
        sizes = []
        for axis, size in enumerate(static or ()):
            is_symbol = size is None or (size > 1 and facts.keeps_examples)
            sizes.append(facts.atoms.fresh(example=size) if is_symbol else size or 0)
            self.judge.labels.suggest(sizes[-1], f"{node.name}[{axis}]")
        return Value(None if static is None else tuple(sizes))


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
        inspection, function, judge = self._inspection, self.function, self._inspection.judge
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
            judge.findings.update({one: one for one in found})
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
        inspection, role = self._inspection, self._roles.get(node)
        is_running = node in self.function.running  # what is pruned can neither fail nor vouch
        inputs: Sequence[Value] = list(map(self.value, node.inputs))
        if role:
            outputs: Sequence[Value] = list(map(self.facts.unknown, node.outputs))
            if role not in CHECKS and is_running:
                inspection.demands.take_assert(node, role, inputs[0])
        elif node.type in control_flow.RULES:
            outputs = self.outputs(node, inputs)
        else:
            inputs = guesses.inputs(self.facts, node, inputs)
            is_guarded = self._is_compiled and order.has_own_check(self.function, node, self._roles)
            outputs = inspection.demands.apply(node, inputs, is_running, is_guarded)
        self.values[node] = outputs
        is_shown = outputs and outputs[0].shape and outputs[0].numbers is None
        if is_shown and not role and node.type not in _UNSHOWN and (line := node.line):
            inspection.shown[line] = node, outputs[0], self.facts, inspection.judge.scopes
