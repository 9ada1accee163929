"""`check_order`: whether a list of ops is in the order of their edges."""

from __future__ import annotations

from collections.abc import Iterable

import tensorflow as tf


def check_order(ops: Iterable[tf.Operation], backward: bool = False) -> None:
    """Raises unless `ops` is in topological order, over data and control edges.

    Edges to ops that are not in the list are ignored, as are the back edges of v1 loops.

    Args:
        ops: Operations, each at most once.
        backward: Whether each op must come before those that it depends on, and not after.

    Raises:
        ValueError: If an op is listed twice, or if two are in the wrong order.
    """
    positions: dict[tf.Operation, int] = {}
    for position, op in enumerate(ops):
        if not isinstance(op, tf.Operation):
            raise TypeError(f"check_order takes tf.Operations, but item {position} is {op!r}")
        if positions.setdefault(op, position) != position:
            raise ValueError(f"duplicate op {op.name}, at {positions[op]} and at {position}")
    for op, position in positions.items():
        for needed in [*(tensor.op for tensor in op.inputs), *op.control_inputs]:
            is_an_edge = needed in positions and not needed.type.endswith("NextIteration")
            if is_an_edge and (positions[needed] > position) != backward:
                first, second = (needed, op) if backward else (op, needed)
                raise ValueError(
                    f"inversion between {first.name} and {second.name}:"
                    f" {op.name} depends on {needed.name}"
                )
