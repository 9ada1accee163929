"""Where a graph can read the sizes that tracing does not know."""

from __future__ import annotations

import collections
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tfshapecheck.runtime import private

_INT64 = private.AttrValue(type=tf.int64.as_datatype_enum)
_FROM_SHAPES = ("Const", "Shape", "ShapeN", "Size", "Rank", "VariableShape")


@dataclass(eq=False)
class ShapeOf:
    """The shape of a dense tensor."""

    tensor: Any
    read: Any = None  # kept, so that the check of a result reuses the arguments' reads


@dataclass(eq=False)
class Contents:
    """The integers in a tensor: a size, or a list of sizes."""

    tensor: Any


@dataclass(eq=False)
class Unreadable:
    """A shape that no graph holds yet: that of a Keras placeholder."""

    tensor: Any


Source = ShapeOf | Contents | Unreadable


def read(sources: Sequence[Source]) -> list[Any]:
    """One int64 tensor for each source."""
    groups = collections.defaultdict(list)
    for source in sources:
        if isinstance(source, ShapeOf) and source.read is None:
            tensor = source.tensor
            groups[tensor.graph, tensor.dtype, tensor.device].append(source)
    for (graph, _, _), group in groups.items():
        # In the tensor's own graph: a branch or a loop then captures a few integers, and the
        # result stays valid after it.
        tensors = [source.tensor for source in group]
        attrs = {"out_type": _INT64}
        if len(group) > 1:
            attrs["N"] = private.AttrValue(i=len(group))
        op = private.create_op(
            graph, "ShapeN" if len(group) > 1 else "Shape", tensors, "shapes", attrs
        )
        for source, output in zip(group, op.outputs, strict=True):
            source.read = output
    return [s.read if isinstance(s, ShapeOf) else tf.cast(s.tensor, tf.int64) for s in sources]


def follows_from_shapes(source: Source) -> bool:
    """Whether XLA knows `source` from shapes alone, and need not recompile for each new value."""
    if not isinstance(source, Contents):
        return True
    stack, seen = [source.tensor], set()
    while stack:
        tensor = stack.pop()
        if not tf.is_symbolic_tensor(tensor):
            return False
        op = tensor.op
        if op in seen or op.type in _FROM_SHAPES:
            continue
        seen.add(op)
        if op.type == "Placeholder":
            captures = getattr(op.graph, "captures", ())
            outer = [outer for outer, inner in captures if inner is tensor]
            if not outer:
                return False
            stack += outer
        elif op.op_def.is_stateful or not op.inputs:
            return False
        stack += op.inputs
    return True
