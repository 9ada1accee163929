"""Where a graph can read the sizes that tracing does not know."""

from __future__ import annotations

import collections
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tfshapecheck.runtime import definitions
from tfshapecheck.runtime.definitions import INT64, Definition, output

READ_NAME = "shapes"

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
            groups[source.tensor.graph].append(source)
    for graph, group in groups.items():
        # In the tensor's own graph: a branch or a loop then captures a few integers, and the
        # result stays valid after it.
        tensors = [source.tensor for source in group]
        reader = _reader(
            tuple(
                (t.dtype.base_dtype.as_datatype_enum, bool(t.shape.rank), t.device) for t in tensors
            )
        )
        op = definitions.call(graph, reader, tensors, READ_NAME)
        for source, result in zip(group, op.outputs, strict=True):
            source.read = result
    return [s.read if isinstance(s, ShapeOf) else _contents(s.tensor) for s in sources]


@functools.lru_cache(maxsize=512)
def _reader(kinds: tuple[tuple[int, bool, str], ...]) -> Any:
    """A function that gives the shapes of tensors, in a way that Grappler cannot fold.

    Grappler takes for granted what a later op's shape function demands: after `a @ w`, it may
    replace `Shape(a)` by the shape that `a` should have. So the shape is read from a slice of the
    whole tensor, which copies nothing, and whose sizes Grappler does not link to the original's.
    """
    out = Definition([dtype for dtype, _, _ in kinds], device="")
    bounds = [out.constant((n,)) for n in (0, _PAST_THE_END, 1)]
    slicing: dict[str, Any] = {"types": {"Index": INT64}}
    groups = collections.defaultdict(list)
    for index, (dtype, has_axis, device) in enumerate(kinds):
        view = out.apply(
            "StridedSlice",
            out.inputs[index],
            *bounds,
            of=dtype,
            new_axis_mask=int(not has_axis),
            **slicing,
        )
        groups[dtype, device].append((index, view))
    shapes: dict[int, str] = {}
    for (dtype, _), views in groups.items():
        types = {"T": dtype, "out_type": INT64}
        node = out.node("ShapeN", *(view for _, view in views), types=types, N=len(views))
        shapes |= {index: output(node, "ShapeN", n) for n, (index, _) in enumerate(views)}
    for index, (_, has_axis, _) in enumerate(kinds):
        if not has_axis:  # the slice had to add one
            shapes[index] = out.apply(
                "StridedSlice", shapes[index], bounds[2], *bounds[1:], **slicing
            )
        out.returns(shapes[index], INT64)
    return out.register("shapes")


def _contents(tensor: Any) -> Any:
    if not tensor.shape.is_fully_defined():  # Grappler could fold its length, as in _reader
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
