"""Moves the checks in the body of a `tf.vectorized_map` from its first row to all its rows.

TensorFlow traces the body on row 0, and converts only the ops that the results need. The traced ops
stay in the graph, where the stateful ones still run. Left to that, a check that no result needs
would see only row 0, and any check would fail where there is no row.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tfshapecheck.runtime.compat import functions, private, vectorized_maps
from tfshapecheck.runtime.graph import graph_notes, marks

# An attribute of a check of row 0, which names the check of all rows that runs in its place.
REPLACED = "_tfshapecheck_replaced_by"


@functools.cache
def install() -> None:
    """A map that holds no check is converted as before."""
    vectorized_maps.before_each_conversion(_convert_checks)


def _convert_checks(
    index: Any, body: Sequence[tf.Operation], convert: Callable[[Any], tf.Operation]
) -> list[tf.Operation]:
    of_the_row = _with_readers({index.op}, body)
    checks = [op for op in body if op in of_the_row and _only_checks(op)]
    if not checks:
        return []
    graph, notes, retired = index.graph, graph_notes.of(index.graph), set(checks)
    notes.shapes.clear()  # some were read together with the row's
    if notes.readers:
        notes.readers.forget(retired)
    last: list[tf.Operation] = []
    for check in checks:
        with tf.control_dependencies(last):
            for tensor in check.inputs:
                convert(tensor)
            start = len(graph.operations)
            last = [convert(check.outputs[0] if check.outputs else check)]
        # For a map around this one.
        notes.checked.update(
            (op, []) for op in graph.operations[start:] if vectorized_maps.is_stateful(op)
        )
        notes.checked.pop(check, None)
        vectorized_maps.let_be_pruned(check)
        private.set_texts(check, REPLACED, [last[0].name.encode()])
    for op in body:
        # An op that all rows share is kept as it is, unless it is converted while it still waits.
        if op.inputs and op.outputs and op not in of_the_row and retired & set(op.control_inputs):
            convert(op.outputs[0])
        private.remove_control_inputs(op, retired)
    if functions.is_of_a_dataset(graph):  # where nothing prunes a stateful op
        unused = _with_readers(retired, body)
        # A stateful reader would read row 0 in the unchecked program too.
        is_awaited = any(unused.intersection(op.control_inputs) for op in body if op not in unused)
        if not is_awaited and not any(map(vectorized_maps.is_stateful, unused)):
            vectorized_maps.leave_out(graph, unused)
    return last


def _with_readers(ops: set[tf.Operation], body: Sequence[tf.Operation]) -> set[tf.Operation]:
    found = set(ops)
    for op in body:
        if any(tensor.op in found for tensor in op.inputs):
            found.add(op)
    return found


def _only_checks(op: tf.Operation) -> bool:
    """Whether `op` is a check, or a call, a branch or a loop whose only effects are checks."""
    if op in graph_notes.of(op.graph).checked:
        return True
    if not vectorized_maps.is_stateful(op):
        return False
    attributes = op.node_def.attr
    if marks.CHECK in attributes:
        return True
    names = [f.name for one in attributes.values() for f in (one.func, *one.list.func) if f.name]
    effects = [
        inner
        for name in names
        for inner in private.called_function(op.graph, name).graph.operations
        if vectorized_maps.is_stateful(inner)
    ]
    return bool(effects) and all(map(_only_checks, effects))
