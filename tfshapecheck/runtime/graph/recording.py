"""Writes each check into the graph, so that it can be verified, and an export of it too."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from tfshapecheck.core.matching.constraints import RAGGED
from tfshapecheck.core.report import Site
from tfshapecheck.core.sizes.terms import Term
from tfshapecheck.inference import records
from tfshapecheck.inference.records import UNKNOWN, Kind, Record, RecordedRow, Reference
from tfshapecheck.runtime import config
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.graph import graph_notes
from tfshapecheck.runtime.graph.sources import Contents, Source
from tfshapecheck.spec.contract import RESULT, Contract

if TYPE_CHECKING:
    from tfshapecheck.runtime.calls.checking import Outcome
    from tfshapecheck.runtime.calls.state import State


def anchor(graph: tf.Graph | None) -> tf.Operation | None:
    """The op to record the next check on. A session may have run the ops of a plain `Graph`."""
    if not isinstance(graph, private.FuncGraph) or graph.finalized:
        return None
    ops = graph.operations  # not a copy, as `get_operations` gives
    # An export moves placeholders to the front, and the record would move with one.
    return next((op for op in reversed(ops) if op.type != "Placeholder"), ops[-1] if ops else None)


def record(
    graph: tf.Graph | None,
    before: tf.Operation | None,
    contract: Contract,
    state: State,
    outcome: Outcome,
    site: Callable[[], Site],
) -> None:
    """Records a check that has passed tracing. `before` is what `anchor` gave ahead of it."""
    if not isinstance(graph, private.FuncGraph) or not config.ACTIVE.get().on:
        return
    graphs = _enclosing(graph)
    notes = graph_notes.of(graphs[-1])  # a function shares its numbers with its branches and loops
    notes.record_count += 1
    walk, given = outcome.walk, {}
    if outcome.earlier.graph not in graphs or id(state) not in notes.scopes:
        notes.scopes[id(state)] = notes.record_count
        names = outcome.earlier.knowledge.names
        given = {key: one.value for key, one in names.items() if one.defined is True}
    given.update({key: walk.slots[slot] for key, slot in walk.layout.given.items()})
    carrier = before or outcome.own_op
    if carrier is None or not (walk.matched or given or contract.where):
        return
    place = carrier.name, notes.record_count, notes.scopes[id(state)]
    _append(carrier, described(place, contract, outcome, site(), given, graphs))


def described(
    place: tuple[str, int, int],
    contract: Contract,
    outcome: Outcome,
    where: Site,
    given: dict[str, Any],
    graphs: Sequence[tf.Graph] = (),
) -> Record:
    """`place` is the record's `after`, `number` and `scope`."""
    walk, own = outcome.walk, outcome.own_op
    rows = [
        RecordedRow(
            leaf.name,
            leaf.pattern.text,
            None if leaf.slot in walk.layout.ragged else _static(walk.slots[leaf.slot]),
            _reference(named.value, graphs),
            bool(spec.values),
        )
        for leaf, (named, spec, _) in zip(walk.layout.leaves, walk.matched, strict=True)
    ]
    left = dict.fromkeys(one.row.name if one.row else None for one in outcome.left_open)
    if None in left:  # which may also be about the parts of a value, such as a list's items
        left |= dict.fromkeys(row.name for row in rows if row.tensor is None)
    return Record(
        *place,
        _kind(contract, where),
        where.subject,
        where.contract_at and str(where.contract_at),
        where.called_from and str(where.called_from),
        config.ACTIVE.get().level,
        list(left),
        own and own.name,
        rows,
        list(dict.fromkeys(one.span.source for one in contract.where)),
        {key: _given(one, outcome.sources, graphs) for key, one in given.items()},
        records.plain_choices(walk.layout.choices),
        where.contract_at,
    )


def ending(place: tuple[str, int, int]) -> Record:
    return Record(*place, Kind.RESULT, "", None, None, "", [], None, [], [], {})


def end_call(graph: tf.Graph | None, state: State) -> None:
    """Marks where the names of a contract with no `returns` stop holding."""
    if (carrier := anchor(graph)) is not None:
        notes = graph_notes.of(_enclosing(graph)[-1])
        if (scope := notes.scopes.pop(id(state), None)) is not None:
            notes.record_count += 1
            _append(carrier, ending((carrier.name, notes.record_count, scope)))


def _enclosing(graph: Any) -> list[Any]:
    is_inner = graph.is_control_flow_graph and isinstance(graph.outer_graph, private.FuncGraph)
    return [graph, *(_enclosing(graph.outer_graph) if is_inner else ())]


def _kind(contract: Contract, site: Site) -> Kind:
    if contract.parameters[-1:] == (RESULT,):
        return Kind.RESULT
    is_inline = contract.last or contract.is_inline
    return (Kind.LASTING if site.is_outermost else Kind.INLINE) if is_inline else Kind.ENTRY


def _static(shape: Any) -> tuple[int | None, ...] | None:
    if isinstance(shape, Term):
        return None
    return tuple([None if isinstance(size, Term) or size == RAGGED else size for size in shape])


def _reference(value: Any, graphs: Sequence[tf.Graph]) -> Reference | None:
    """How many branches or loops out a tensor is, its op, and which output of that."""
    if not tf.is_symbolic_tensor(value) or value.graph not in graphs:
        return None
    op = value.op
    if op.type == "Placeholder":
        _append(op)
    return Reference(graphs.index(value.graph), op.name, value.value_index)


def _given(value: Any, sources: Sequence[Source], graphs: Sequence[tf.Graph]) -> Any:
    """A size or a list of them. One that a tensor holds is that tensor, and a position in it."""
    match value:
        case tuple():
            return [_given(size, sources, graphs) for size in value]
        case Term(op="scalar", args=(index,)):
            position = 0
        case Term(op="dim", args=(Term(op="vector", args=(index, _)), int(position))):
            pass
        case _:
            return UNKNOWN if isinstance(value, Term) else value
    source = sources[index]
    tensor = _reference(source.tensor, graphs) if isinstance(source, Contents) else None
    return {"tensor": tensor, "position": position} if tensor else UNKNOWN


def _append(op: tf.Operation, *found: Record) -> None:
    notes = graph_notes.of(op.graph)
    notes.records += found
    if found or op not in notes.carried:
        texts = notes.carried.setdefault(op, [records.header(op.name)])
        texts += [one.encoded() for one in found]
        private.set_texts(op, records.ATTRIBUTE, texts)
