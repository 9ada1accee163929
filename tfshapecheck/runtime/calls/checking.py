"""One check from start to end: observe, evaluate, then raise or add the run-time op."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import tensorflow as tf

from tfshapecheck.core.matching.constraints import Constraint, Constraints
from tfshapecheck.core.report import Site
from tfshapecheck.core.sizes import terms
from tfshapecheck.runtime import config, values
from tfshapecheck.runtime.calls import overhearing
from tfshapecheck.runtime.calls.enforcing import NOTHING_OPEN, enforce
from tfshapecheck.runtime.calls.state import GraphBindings, State, current_graph
from tfshapecheck.runtime.compat import keras_objects, private
from tfshapecheck.runtime.eager.contracts import FastPathState
from tfshapecheck.runtime.graph import recording, tying
from tfshapecheck.runtime.graph.sizes import materialize
from tfshapecheck.runtime.graph.sources import Source
from tfshapecheck.runtime.reading.layout import Verdict
from tfshapecheck.runtime.reading.observe import Observer
from tfshapecheck.runtime.reading.walk import Matched, Walk
from tfshapecheck.runtime.values import value_specs
from tfshapecheck.spec.contract import Contract, unresolved_error

T = TypeVar("T")


class Outcome(NamedTuple):
    op: tf.Operation | None  # the run-time check to wait for, which may be an earlier one
    own_op: tf.Operation | None
    left_open: Sequence[Constraint]
    walk: Walk
    verdict: Verdict
    sources: Sequence[Source]
    earlier: GraphBindings

    @property
    def placeholders(self) -> list[Matched]:
        return [one for one in self.walk.matched if keras_objects.is_placeholder(one.named.value)]

    def tied(self, value: T) -> T:
        return value if self.op is None else tying.tied(value, self.op, self.walk.containers)


def run(
    contract: Contract, arguments: Sequence[Any], state: State, site: Callable[[], Site]
) -> Outcome:
    """Checks `arguments`, and adds what they bind to `state` if they pass.

    `site` may be called several times: see `callers.once`.
    """
    graph, earlier = current_graph(), state.visible()
    path = state.bindings if isinstance(state.bindings, FastPathState) else None
    anchor = recording.anchor(graph)
    first = _check(contract, arguments, earlier, site, path.slot_count if path else 0, 0)
    recording.record(graph, anchor, contract, state, first, site)
    if graph is None:
        overhearing.tell(contract, state, first, site)
    outcomes = [first]
    for replica in range(1, max(first.walk.replica_count, 1 + len(earlier.other_replicas))):
        own = earlier.other_replicas[replica - 1] if earlier.other_replicas else earlier
        with tying.after(outcomes[-1].op):
            outcome = _check(contract, arguments, own, site, 0, replica)
        outcomes.append(outcome._replace(op=outcome.op or outcomes[-1].op))
    can_learn = graph is None and not first.sources and config.ACTIVE.get().on
    can_learn &= private.GRAPHS is not private.NO_SHORTCUTS  # it may have this one already
    if path and can_learn and (following := path.learn(contract, first.walk, state.slots)):
        state.bindings, state.slots = following
    elif any(one.verdict.knowledge.adds_to(one.earlier.knowledge) for one in outcomes):
        outer = earlier.outer if earlier.graph is graph else earlier
        others = [GraphBindings(one.verdict.knowledge, one.sources) for one in outcomes[1:]]
        placeholders = [*earlier.placeholders, *first.placeholders]
        state.bindings = GraphBindings(
            first.verdict.knowledge, first.sources, graph, outer, others, placeholders
        )
    return first._replace(op=outcomes[-1].op)


def _check(
    contract: Contract,
    arguments: Sequence[Any],
    earlier: GraphBindings,
    site: Callable[[], Site],
    first_slot: int,
    replica: int,
) -> Outcome:
    observer = Observer(Constraints(), earlier.sources)
    walk = Walk(contract, arguments, observer, first_slot, replica)
    verdict = walk.layout.judge(earlier.knowledge, observer.need, walk.slots)
    knowledge, settings = verdict.knowledge, config.ACTIVE.get()
    op, own_op, left_open = NOTHING_OPEN
    if settings.on:
        is_due = contract.complete and not verdict.need.failed and not knowledge.has_absent
        if is_due and (error := unresolved_error(knowledge, contract.readable)):
            raise error
        op, own_op, left_open = enforce(verdict, observer.sources, site)
    for named, allowed in value_specs.wanted(walk, knowledge) if settings.level == "all" else ():
        with tying.after(op):
            low, high = (
                materialize(limit, observer.sources, exact=True)
                if isinstance(limit, terms.Term)
                else limit
                for limit in allowed[:2]
            )
            added = values.check(
                named.value, allowed._replace(low=low, high=high), named.name, site
            )
        if added:
            tying.adopt(added)
            op = own_op = added
    return Outcome(op, own_op, left_open, walk, verdict, observer.sources, earlier)
