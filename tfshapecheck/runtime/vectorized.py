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

from tfshapecheck.runtime import graph_notes, private
from tfshapecheck.runtime.compat import vectorized_maps

# An attribute of a check of row 0, which names the check of all rows that runs in its place.
REPLACED = "_tfshapecheck_replaced_by"


@functools.cache
def install() -> None:
    """A map that holds no check is converted as before."""
    vectorized_maps.before_each_conversion(_convert_checks)


def _convert_checks(
    index: Any, body: Sequence[tf.Operation], convert: Callable[[Any], tf.Operation]
) -> list[tf.Operation]:
    of_the_row = {index.op}
    for op in body:
        if any(tensor.op in of_the_row for tensor in op.inputs):
            of_the_row.add(op)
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
        private.remove_control_inputs(op, retired)
    return last


def _only_checks(op: tf.Operation) -> bool:
    """Whether `op` is a check, or a call, a branch or a loop whose only effects are checks."""
    if op in graph_notes.of(op.graph).checked:
        return True
    if not vectorized_maps.is_stateful(op):
        return False
    attributes = op.node_def.attr.values()
    names = [one.name for attr in attributes for one in (attr.func, *attr.list.func) if one.name]
    effects = [
        inner
        for name in names
        for inner in private.called_function(op.graph, name).graph.operations
        if vectorized_maps.is_stateful(inner)
    ]
    return bool(effects) and all(map(_only_checks, effects))
