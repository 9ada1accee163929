"""The names that a call or a scope has bound."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import tensorflow as tf

from tfshapecheck.core.matching.constraints import Constraints
from tfshapecheck.core.matching.knowledge import NOTHING, Knowledge
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.eager.contracts import FastPathState, Shortcuts, Slots
from tfshapecheck.runtime.graph.sources import Source
from tfshapecheck.runtime.reading.observe import Observer
from tfshapecheck.runtime.reading.walk import Matched, Walk
from tfshapecheck.spec.contract import Contract

_NO_SHORTCUTS = Shortcuts()


@dataclass(frozen=True)
class GraphBindings:
    """Knowledge that holds in one graph, and in the branches and loops inside it."""

    knowledge: Knowledge
    sources: Sequence[Source] = ()
    graph: tf.Graph | None = None
    outer: GraphBindings | None = None
    other_replicas: Sequence[GraphBindings] = ()  # each replica binds names of its own
    placeholders: Sequence[Matched] = ()  # the Keras placeholders among the knowledge's rows
    shortcuts: ClassVar = _NO_SHORTCUTS

    def visible_from(self, graph: tf.Graph | None) -> GraphBindings:
        """Without what a branch or a loop has bound, once that has been left."""
        graphs = {None, graph}
        while isinstance(graph, private.FuncGraph):
            graph = graph.outer_graph
            graphs.add(graph)
        known = self
        while known.graph not in graphs:
            assert known.outer is not None
            known = known.outer
        return known


@dataclass(frozen=True)
class Unchecked:
    """A call at level "off", whose arguments bind their names only if someone asks."""

    contract: Contract
    arguments: Sequence[Any]
    shortcuts: ClassVar = _NO_SHORTCUTS


@dataclass(slots=True, eq=False)
class State:
    """What a call or a scope has bound so far. Each check that passes moves it on."""

    bindings: FastPathState | GraphBindings | Unchecked
    slots: Slots = ()  # the shapes and sizes that a FastPathState refers to

    def visible(self) -> GraphBindings:
        """The bindings, as far as the current graph may use them."""
        if isinstance(self.bindings, FastPathState):
            return GraphBindings(self.bindings.knowledge(self.slots))
        if isinstance(self.bindings, Unchecked):
            observer = Observer(Constraints())
            walk = Walk(self.bindings.contract, self.bindings.arguments, observer)
            knowledge = walk.layout.solve(NOTHING, observer.need, walk.slots)
            self.bindings = GraphBindings(knowledge, observer.sources)
        return self.bindings.visible_from(current_graph())


def current_graph() -> tf.Graph | None:
    return None if private.THREAD.is_eager else tf.compat.v1.get_default_graph()
