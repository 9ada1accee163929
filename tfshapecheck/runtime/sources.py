"""Where a graph can read the sizes that tracing does not know."""

from __future__ import annotations

import collections
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tfshapecheck.runtime import definitions, private
from tfshapecheck.runtime.definitions import INT64, Definition

READ_NAME = "shapes"

_READERS = ("ShapeN", "PartitionedCall")
_PAST_THE_END = 2**63 - 1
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
            groups[tensor.graph, tensor.dtype.base_dtype, tensor.device].append(source)
    for (graph, dtype, _), group in groups.items():
        # In the tensor's own graph: a branch or a loop then captures a few integers, and the
        # result stays valid after it.
        tensors = [source.tensor for source in group]
        have_axes = tuple(bool(tensor.shape.rank) for tensor in tensors)
        views = definitions.call(
            graph, _viewer(dtype.as_datatype_enum, have_axes), tensors, READ_NAME
        )
        # Outside that function, or XLA would take the tensors themselves for constants.
        attrs = {"out_type": private.AttrValue(type=INT64), "N": private.AttrValue(i=len(group))}
        shapes = private.create_op(graph, "ShapeN", views.outputs, READ_NAME, attrs).outputs
        for source, shape, has_axis in zip(group, shapes, have_axes, strict=True):
            source.read = (
                shape
                if has_axis
                else definitions.call(graph, _trimmer(), [shape], READ_NAME).outputs[0]
            )
    return [s.read if isinstance(s, ShapeOf) else _contents(s.tensor) for s in sources]


def producers(check: tf.Operation) -> list[tf.Operation]:
    """The ops whose outputs `check` looks at, directly or through `read`."""
    found, stack = [], [tensor.op for tensor in check.inputs]
    while stack:
        op = stack.pop()
        if op.name.rpartition("/")[2].startswith(READ_NAME) and op.type in _READERS:
            stack += {tensor.op for tensor in op.inputs}
        else:
            found.append(op)
    return found


@functools.lru_cache(maxsize=512)
def _viewer(dtype: int, have_axes: tuple[bool, ...]) -> Any:
    """A function that slices the whole of each tensor, which copies nothing.

    Grappler takes for granted what a later op's shape function demands: after `a @ w`, it may
    replace `Shape(a)` by the shape that `a` should have. It does not link a slice's sizes to the
    original's. A tensor that may have no axis to slice gets a new one.
    """
    out = Definition([dtype] * len(have_axes), device="")
    for tensor, has_axis in zip(out.inputs, have_axes, strict=True):
        out.returns(_from(out, tensor, dtype, 0, new_axis_mask=int(not has_axis)), dtype)
    return out.register("views")


@functools.cache
def _trimmer() -> Any:
    """A function that takes that new axis out of a shape again."""
    out = Definition([INT64])
    out.returns(_from(out, out.inputs[0], INT64, 1), INT64)
    return out.register("trim")


def _from(out: Definition, tensor: str, dtype: int, start: int, **masks: int) -> str:
    bounds = [out.constant((n,)) for n in (start, _PAST_THE_END, 1)]
    return out.apply("StridedSlice", tensor, *bounds, of=dtype, types={"Index": INT64}, **masks)


def _contents(tensor: Any) -> Any:
    if not tensor.shape.is_fully_defined():  # Grappler could fold its length, as _viewer tells
        tensor = tf.reshape(tensor[None], [-1])
    return tf.cast(tensor, tf.int64)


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
        # PlaceholderWithDefault is how vectorized_map stands for the index of each row.
        elif op.op_def.is_stateful or not op.inputs or op.type == "PlaceholderWithDefault":
            return False
        stack += op.inputs
    return True
