"""The private names by which `tf.vectorized_map` turns the ops for one row into those for all."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import tensorflow as tf
from tensorflow.python.ops.parallel_for import control_flow_ops


def is_tracing_a_row() -> bool:
    code = control_flow_ops._pfor_impl.__code__
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code is not code:
        frame = frame.f_back
    return frame is not None


def before_each_conversion(prepare: Callable[..., list[tf.Operation]]) -> None:
    """Calls `prepare` once a map's body is traced. The map's results wait for what it returns.

    It gets the row's index, the body's ops in order, and a function that converts a tensor or an
    op with no outputs, and gives the op that stands for it.
    """

    class Converter(control_flow_ops.PFor):  # type: ignore[misc]
        def __init__(self, index: Any, count: Any, ops: Any, *args: Any, **kwargs: Any) -> None:
            super().__init__(index, count, ops, *args, **kwargs)
            self._awaited = prepare(index, sorted(ops, key=lambda op: op._id), self._converted_op)

        def _converted_op(self, item: Any) -> tf.Operation:
            converted = self._convert_helper(item)
            return converted if isinstance(converted, tf.Operation) else converted.t.op

        def convert(self, item: Any) -> Any:
            with tf.control_dependencies(self._awaited):
                return super().convert(item)

    control_flow_ops.PFor = Converter


def is_stateful(op: tf.Operation) -> bool:
    return bool(op._is_stateful)


class _Prunable(tf.Operation):  # type: ignore[misc]
    _is_stateful = False  # a property, which one op cannot be given otherwise


def let_be_pruned(op: tf.Operation) -> None:
    """Keeps the function that is being traced from running `op` for its effects."""
    op.__class__ = _Prunable
    if op in getattr(op.graph, "control_outputs", ()):
        op.graph.control_outputs.remove(op)


def leave_out(graph: tf.Graph, ops: set[tf.Operation]) -> None:
    """Keeps `ops` out of the function that `graph` becomes. No other op may depend on them."""
    graph.operations[:] = [op for op in graph.operations if op not in ops]
