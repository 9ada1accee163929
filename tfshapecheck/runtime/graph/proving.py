"""Proves constraints while a graph is traced, from the checks that it has already."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

from tfshapecheck.core.sizes.atoms import Origin
from tfshapecheck.core.sizes.substitution import inputs_of, substituted
from tfshapecheck.core.sizes.terms import Term
from tfshapecheck.inference.facts import Facts
from tfshapecheck.inference.frames import Frame
from tfshapecheck.inference.graphs import Node
from tfshapecheck.rules.calls import Static, Value
from tfshapecheck.runtime.compat import control_edges, private
from tfshapecheck.runtime.graph import graph_notes
from tfshapecheck.runtime.graph.sources import Contents, ShapeOf, Source
from tfshapecheck.runtime.graph.views import LiveFunction


def prover_of(graph: Any) -> Prover:
    """Each replica has its own, or one could wait for another that waits for it in a collective."""
    provers = graph_notes.of(graph).provers
    place = threading.current_thread(), control_edges.cluster(graph)
    prover: Prover = provers.get(place) or provers.setdefault(place, Prover(graph))
    return prover


class _Traced(LiveFunction):
    def _view(self, graph: Any) -> LiveFunction:
        """A loop's body has been read once already, if it holds a check."""
        provers = graph_notes.of(graph).provers.values()
        return next((prover.function for prover in provers), None) or _Traced(graph)


class Prover(Frame):
    """A branch or a loop's body starts from what is known around it, and keeps its own facts.

    Any other function starts from nothing, since other callers will share its trace.
    """

    function: LiveFunction
    outer: Prover | None

    def __init__(self, graph: Any) -> None:
        is_inner = graph.is_control_flow_graph and control_edges.runs_stateful_ops(
            graph.outer_graph
        )
        outer = prover_of(graph.outer_graph) if is_inner else None
        facts = outer.facts.given() if outer else Facts()
        super().__init__(_Traced(graph), facts, outer=outer)
        # Each check that taught something waits for the one before, so the last stands for all.
        self.last_check: tf.Operation | None = outer.last_check if outer else None
        self._foreign: dict[Any, Value] = {}

    def left_open(self, conditions: tuple[Term, ...], sources: Sequence[Source]) -> tuple[int, ...]:
        """The positions of those `conditions` that do not follow from the facts."""
        inputs = tuple(self._inputs(conditions, sources))
        key = conditions, inputs
        if (found := self.facts.memo.get(key)) is None:
            known = map(self.facts.settled, substituted(conditions, dict(inputs)))
            found = self.facts.memo[key] = tuple(
                i for i, one in enumerate(known) if one is not True
            )
        return found

    def learn(
        self, check: tf.Operation, conditions: tuple[Term, ...], sources: Sequence[Source]
    ) -> None:
        """Takes in the `conditions` that `check` enforces. It must wait for `last_check`."""
        for condition in conditions:
            match condition.op, condition.args:
                case "eq", (Term(op="rank", args=(Term(op="vector", args=(index, _)),)), int(rank)):
                    self._fix_rank(check, sources[index], rank)
        if self.facts.learn(substituted(conditions, dict(self._inputs(conditions, sources)))):
            self.last_check = check

    def outputs(self, node: Node, inputs: Sequence[Value]) -> Sequence[Value]:
        for outer, inner in self.function.graph.captures if node.type == "Placeholder" else ():
            if self.function.tensor(inner)[0] is node and tf.is_symbolic_tensor(outer):
                return [self.facts.completed(self._of(outer), node.outputs[0])]
        return super().outputs(node, inputs)

    def _inputs(self, conditions: tuple[Term, ...], sources: Sequence[Source]) -> Iterator[Any]:
        for read in inputs_of(conditions):
            index = read.args[0]
            if isinstance(source := sources[index], ShapeOf):
                sizes = self._of(source.tensor).shape
            else:
                sizes = self._of(source.tensor).numbers if isinstance(source, Contents) else None
            if sizes is not None:
                yield index, sizes[0] if read.op == "scalar" else sizes

    def _of(self, tensor: Any) -> Value:
        if tensor.graph is self.function.graph:
            return self.value(self.function.tensor(tensor))
        if self.outer:
            return self.outer._of(tensor)
        if tensor.ref() not in self._foreign:
            self._foreign[tensor.ref()] = self.facts.unknown(Static(private.sizes_of(tensor.shape)))
        return self._foreign[tensor.ref()]

    def _fix_rank(self, check: tf.Operation, source: Source, rank: int) -> None:
        tensor = source.tensor
        is_own = isinstance(source, ShapeOf) and tensor.graph is self.function.graph
        if is_own and not tensor.op.inputs and not self.outer and self._of(tensor).shape is None:
            value = self.facts.unknown(Static((None,) * rank), Origin.SHAPES)
            self.refine(self.function.tensor(tensor), value)
            self.last_check = check
