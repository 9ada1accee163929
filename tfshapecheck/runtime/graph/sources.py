"""Where a graph can read the sizes that tracing does not know."""

from __future__ import annotations

import collections
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from tfshapecheck.runtime.compat import control_edges, private
from tfshapecheck.runtime.graph import definitions, graph_notes, marks
from tfshapecheck.runtime.graph.definitions import INT32, INT64, Definition, Function

READ_NAME = "shapes"

_MOST_READ_AT_ONCE = 32  # Grappler's time for one node grows with the square of its inputs
_SLICEABLE = {
    *(tf.float16, tf.bfloat16, tf.float32, tf.float64, tf.complex64, tf.complex128),
    *(tf.int8, tf.int16, tf.int32, tf.int64, tf.uint8, tf.uint16, tf.uint32, tf.uint64),
    *(tf.bool, tf.string, tf.variant, tf.resource),
}


@dataclass(eq=False)
class ShapeOf:
    """The shape of a dense tensor."""

    tensor: Any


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
    """One int64 tensor for each source, read in the current graph.

    An op in an outer graph would outlive a check that TFLite drops, and one in the forward graph of
    a custom gradient may come after that graph has been saved.
    """
    graph = tf.compat.v1.get_default_graph()
    # A session may run a part of its graph, without the checks that an earlier read waits for.
    shapes = graph_notes.of(graph).shapes if control_edges.runs_stateful_ops(graph) else {}
    groups: dict[Any, dict[Any, Any]] = collections.defaultdict(dict)
    for source in sources:
        if isinstance(source, ShapeOf) and (key := (tensor := source.tensor).ref()) not in shapes:
            groups[tensor.dtype.base_dtype, tensor.device, tensor.graph][key] = tensor
    for (dtype, *_), group in groups.items():
        keys = list(group)
        for start in range(0, len(keys), _MOST_READ_AT_ONCE):
            some = keys[start : start + _MOST_READ_AT_ONCE]
            vectors = _shapes(graph, [group[key] for key in some], dtype)
            shapes.update(zip(some, vectors, strict=True))
    return [
        _contents(graph, source.tensor)
        if isinstance(source, Contents)
        else control_edges.capturable(graph, shapes[source.tensor.ref()])
        for source in sources
    ]


def _shapes(graph: tf.Graph, tensors: Sequence[Any], dtype: tf.DType) -> Sequence[Any]:
    """The shapes of tensors that share their graph."""
    home, inner_graphs = tensors[0].graph, _graphs_inside(tensors[0].graph, graph)
    is_around = not inner_graphs or inner_graphs[-1].outer_graph is home
    loops = [one for one in inner_graphs if isinstance(one, control_edges.LOOP_GRAPHS)]
    if any(control_edges.is_gradient_of(one, home) for one in inner_graphs):
        graph = home  # or the whole tensor would be kept for the backward pass, at each step
    elif is_around and dtype not in _SLICEABLE:
        graph = home  # no kernel takes these into a branch or a loop
    elif is_around and loops and (dtype.is_floating or dtype.is_complex):
        tensors = [_without_gradient(one, loops[-1]) for one in tensors]
    tensors = [control_edges.capturable(graph, one) for one in tensors]
    viewer = _viewer(dtype.as_datatype_enum, len(tensors))
    views = definitions.call(graph, viewer, tensors, READ_NAME).outputs
    # Outside that function, or XLA would take the tensors themselves for constants.
    attrs = {"out_type": private.AttrValue(type=INT64), "N": private.AttrValue(i=len(views))}
    return list(_add(graph, "ShapeN", views, attrs))


def _add(graph: tf.Graph, op_type: str, inputs: Sequence[Any], attrs: dict[str, Any]) -> Any:
    return private.create_op(graph, op_type, inputs, READ_NAME, attrs | marks.AS_PART).outputs


def _graphs_inside(outer: tf.Graph, graph: tf.Graph) -> list[tf.Graph]:
    """The functions around the current op, from `graph` outwards and short of `outer`."""
    graphs = []
    while graph is not outer and isinstance(graph, private.FuncGraph):
        graphs.append(graph)
        graph = graph.outer_graph
    return graphs


def _without_gradient(tensor: Any, loop: tf.Graph) -> Any:
    """A loop gives zeros for the gradient of whatever it captures, where there was None."""
    if control_edges.is_captured(loop, tensor):
        return tensor
    attrs = {"T": private.AttrValue(type=tensor.dtype.base_dtype.as_datatype_enum)}
    return _add(loop.outer_graph, "StopGradient", [tensor], attrs)[0]


@functools.lru_cache(maxsize=512)
def _viewer(dtype: int, count: int) -> Function:
    """A function that gives `tensor[...]` for each tensor, which copies nothing.

    Grappler takes for granted what a later op's shape function demands: after `a @ w`, it may
    replace `Shape(a)` by the shape that `a` should have. It does not link a slice's sizes to the
    original's, and leaves in place a slice with a `new_axis_mask`, which the ellipsis overrides.
    Nor does it link sizes through a call that is not inlined, which is slower but takes any dtype.
    """
    out = Definition([dtype] * count, device="")
    if tf.as_dtype(dtype) not in _SLICEABLE:
        out.proto.attr[control_edges.NOT_INLINED].b = True
        for tensor in out.inputs:
            out.returns(out.apply("Identity", tensor, of=dtype), dtype)
        return out.register("views")
    bounds = [out.constant((1,), INT32)] * 3
    options: dict[str, Any] = {"types": {"Index": INT32}, "ellipsis_mask": 1, "new_axis_mask": 1}
    for tensor in out.inputs:
        out.returns(out.apply("StridedSlice", tensor, *bounds, of=dtype, **options), dtype)
    return out.register("views")


def _contents(graph: tf.Graph, tensor: Any) -> Any:
    if tf.is_symbolic_tensor(tensor):
        tensor = control_edges.capturable(graph, tensor)
    # On a GPU, a cast would copy an int32 size there from the host, and then back.
    with tf.device(definitions.HOST), private.attributes_of_new_ops(graph, marks.AS_PART):
        if not tensor.shape.is_fully_defined():  # Grappler could fold its length, as _viewer tells
            tensor = tf.reshape(tensor[None], [-1])
        return tf.cast(tensor, tf.int64)
