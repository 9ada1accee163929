"""Raises what has failed, drops what is implied, and has an engine check the rest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

from tfshapecheck.core.matching.constraints import Constraint
from tfshapecheck.core.report import Site
from tfshapecheck.core.sizes.substitution import inputs_of
from tfshapecheck.runtime import config, engines
from tfshapecheck.runtime.calls.state import current_graph
from tfshapecheck.runtime.compat import control_edges
from tfshapecheck.runtime.errors import shape_error
from tfshapecheck.runtime.graph import graph_notes, origins, tying
from tfshapecheck.runtime.graph.proving import prover_of
from tfshapecheck.runtime.graph.sources import Source, Unreadable
from tfshapecheck.runtime.reading.layout import Verdict


class Enforced(NamedTuple):
    op: tf.Operation | None  # what the guarded ops must wait for, beyond what they do already
    own_op: tf.Operation | None
    left_open: Sequence[Constraint]


NOTHING_OPEN = Enforced(None, None, ())


def enforce(verdict: Verdict, sources: Sequence[Source], site: Callable[[], Site]) -> Enforced:
    need = verdict.need
    if need.failed:
        raise shape_error(site(), need.failed, verdict.knowledge.rows)
    if not need.deferred:
        return NOTHING_OPEN
    if not config.ACTIVE.get().adds_ops:
        return Enforced(None, None, need.deferred)
    graph, conditions = current_graph(), verdict.conditions
    # A session may be fed any tensor, and may skip any check.
    prover = prover_of(graph) if graph and control_edges.runs_stateful_ops(graph) else None
    positions = prover.left_open(conditions, sources) if prover else tuple(range(len(conditions)))
    earlier = prover and prover.last_check
    if not positions:
        return Enforced(earlier and _due(earlier, sources), None, ())
    where, left_open = site(), [need.deferred[position] for position in positions]
    compiled = verdict.compiled(where.subject, positions)
    inputs = [sources[index] for index in compiled.inputs]
    if any(isinstance(source, Unreadable) for source in inputs):
        return Enforced(None, None, left_open)
    if graph is None:  # under init_scope, where no op can wait for the check
        with inputs[0].tensor.graph.as_default():
            engines.emit_checks(compiled.program, inputs, where)
        return Enforced(None, None, left_open)
    with tying.after(earlier):
        op = engines.emit_checks(compiled.program, inputs, where)
    if len(positions) < len(conditions):
        _due(op, sources)
    if prover and tying.always_runs(graph):
        ungated = {compiled.inputs[index] for index in origins.ungated(inputs)}
        gated = tuple(
            condition
            for condition in map(conditions.__getitem__, positions)
            if not ungated or ungated.isdisjoint(one.args[0] for one in inputs_of((condition,)))
        )
        prover.learn(op, gated, sources)
    return Enforced(op, op, left_open)


def _due(check: tf.Operation, sources: Sequence[Source]) -> tf.Operation | None:
    """Has `check` stand in for a dropped one. Gives it, unless all that matters waits for it."""
    tensors = [source.tensor for source in sources if tf.is_symbolic_tensor(source.tensor)]
    readers = graph_notes.of(check.graph).readers
    is_here = check.graph is tf.compat.v1.get_default_graph() and readers
    if is_here and control_edges.wait_already(tensors, check, readers.checks):  # type: ignore[union-attr]
        return None
    tying.hold_readers(tensors, check)
    return check
