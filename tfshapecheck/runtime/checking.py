"""One check from start to end: observe, evaluate, then raise or add the run-time op."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import tensorflow as tf

from tfshapecheck.core import program, terms
from tfshapecheck.core.constraints import Constraints
from tfshapecheck.core.errors import SpecError
from tfshapecheck.core.report import Site, report
from tfshapecheck.core.solver import NOTHING, Knowledge
from tfshapecheck.runtime import config, engines, private, stock
from tfshapecheck.runtime.errors import ShapeError
from tfshapecheck.runtime.layout import Verdict
from tfshapecheck.runtime.observe import Observer
from tfshapecheck.runtime.shortcuts import NO_SHORTCUTS, Shortcut, Stage
from tfshapecheck.runtime.sources import ShapeOf, Source, Unreadable
from tfshapecheck.runtime.walk import Walk
from tfshapecheck.spec.contract import Contract, unresolved_error

# The names that a call or a scope has bound. A list, since nothing else is as quick to make:
#   [Stage, slots]           after checks that were all eager;
#   [Known, None]            after any others;
#   [Unchecked, arguments]   in a call at level "off", until someone asks.
State = list[Any]


@dataclass(frozen=True)
class Known:
    """Knowledge that holds in one graph, and in the branches and loops inside it."""

    knowledge: Knowledge
    sources: tuple[Source, ...] = ()
    graph: tf.Graph | None = None
    outer: Known | None = None
    shortcuts: ClassVar = NO_SHORTCUTS

    def visible_from(self, graph: tf.Graph | None) -> Known:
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
    contract: Contract
    shortcuts: Mapping[Contract | None, Shortcut]


class Outcome(NamedTuple):
    op: tf.Operation | None  # the run-time check, if one was needed
    containers: Container[int]


def run(
    contract: Contract, arguments: Sequence[Any], state: State, site: Callable[[], Site]
) -> Outcome:
    """Checks `arguments`, and adds what they bind to `state` if they pass."""
    graph = current_graph()
    earlier = known(state)
    observer = Observer(Constraints(), earlier.sources)
    stage = state[0] if isinstance(state[0], Stage) else None
    walk = Walk(contract, arguments, observer, stage.slot_count if stage else 0)
    verdict = walk.layout.judge(earlier.knowledge, observer.need, walk.slots)
    knowledge, need = verdict.knowledge, verdict.need
    settings = config.ACTIVE.get()
    op = None
    if settings.on:
        is_due = contract.complete and not need.failed and not knowledge.has_absent
        if is_due and (error := unresolved_error(knowledge, contract.parameters)):
            raise error
        op = enforce(verdict, observer.sources, site)
    following = None
    if stage and settings.on and graph is None and walk.repeatable and not observer.sources:
        following = stage.learn(contract, walk, state[1])
    if following:
        state[:] = following
    elif knowledge.adds_to(earlier.knowledge):
        outer = earlier.outer if earlier.graph is graph else earlier
        state[:] = Known(knowledge, tuple(observer.sources), graph, outer), None
    return Outcome(op, walk.containers)


def enforce(
    verdict: Verdict, sources: Sequence[Source], site: Callable[[], Site]
) -> tf.Operation | None:
    """Raises what failed, and returns the op that checks what was deferred."""
    need = verdict.need
    if need.failed:
        record = report(site(), need.failed, verdict.knowledge.rows)
        raise ShapeError(record.text, record)
    if not need.deferred or not config.ACTIVE.get().adds_ops:
        return None
    where = site()
    compiled = verdict.compiled(where.subject)
    inputs = [sources[index] for index in compiled.inputs]
    if any(isinstance(source, Unreadable) for source in inputs):
        return None
    return engines.emit_checks(compiled.program, inputs, where)


def known(state: State) -> Known:
    """What `state` holds, as far as the current graph may use it."""
    head, rest = state
    if isinstance(head, Stage):
        return Known(head.knowledge(rest))
    if isinstance(head, Unchecked):
        observer = Observer(Constraints())
        walk = Walk(head.contract, rest, observer)
        knowledge = walk.layout.solve(NOTHING, observer.need, walk.slots)
        state[:] = Known(knowledge, tuple(observer.sources)), None
    visible: Known = state[0].visible_from(current_graph())
    return visible


def materialize(value: terms.Size | terms.Shape, sources: Sequence[Source]) -> Any:
    """A size or a shape for the user: ints where known, and otherwise int32 tensors."""
    if isinstance(value, int):
        return value
    if isinstance(value, tuple):
        return tuple(materialize(size, sources) for size in value)
    compiled = program.compile_value(value)
    inputs = [sources[index] for index in compiled.inputs]
    if any(isinstance(source, Unreadable) for source in inputs):
        raise SpecError("the size of a Keras placeholder is unknown; read it in a layer's call")
    match value, inputs:
        case terms.Term(op="dim", args=(terms.Term(op="vector"), int(axis))), [ShapeOf(tensor)]:
            return tf.shape(tensor)[axis]  # the form that TensorFlow's optimizers see through
    result = tf.cast(stock.emit_value(compiled.program, inputs), tf.int32)
    result.set_shape([None] if value.op in terms.VECTORS else [])
    return result


def current_graph() -> tf.Graph | None:
    return None if tf.executing_eagerly() else tf.compat.v1.get_default_graph()
