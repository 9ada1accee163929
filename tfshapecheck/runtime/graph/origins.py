"""Where the sizes that a check reads come from, which decides what XLA can tell of them."""

from __future__ import annotations

import enum
from collections.abc import Sequence

import tensorflow as tf

from tfshapecheck.runtime.graph.sources import Contents, Source

_READS_NO_VALUES = ("Const", "Shape", "ShapeN", "Size", "Rank", "VariableShape")


class Origin(enum.IntEnum):
    """What is computed from several sizes has the greatest of their origins."""

    SHAPES = enum.auto()  # XLA may take it for a constant, and need not recompile for new values
    UNKNOWN = enum.auto()  # values; or shapes, by way of an argument, a call, a branch or a loop
    EXAMPLE = enum.auto()  # the values of one example of a vectorized_map


def origin(source: Source) -> Origin:
    if not isinstance(source, Contents):
        return Origin.SHAPES
    found, stack, seen = Origin.SHAPES, [source.tensor], set()
    while stack:
        tensor = stack.pop()
        if not tf.is_symbolic_tensor(tensor):
            found = Origin.UNKNOWN
            continue
        op = tensor.op
        if op in seen or op.type in _READS_NO_VALUES:
            continue
        seen.add(op)
        if op.type == "PlaceholderWithDefault":  # how vectorized_map stands for an example's index
            return Origin.EXAMPLE
        captures = getattr(op.graph, "captures", ()) if op.type == "Placeholder" else ()
        operands = [*op.inputs, *(outer for outer, inner in captures if inner is tensor)]
        if op.op_def.is_stateful or not operands:
            found = Origin.UNKNOWN
        stack += operands
    return found


def ungated(inputs: Sequence[Source]) -> list[int]:
    """The positions of the inputs on which a stock check may pass under XLA, though it is broken.

    XLA still rejects it wherever it finds by itself that such an input follows from shapes.
    """
    return [index for index, source in enumerate(inputs) if origin(source) is not Origin.SHAPES]
