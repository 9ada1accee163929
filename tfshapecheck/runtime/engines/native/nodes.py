"""Adds the native engine's ops to a graph."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfshapecheck.core.programs import encoding
from tfshapecheck.core.programs.program import Program
from tfshapecheck.core.report import Site
from tfshapecheck.runtime.compat import functions, private
from tfshapecheck.runtime.engines import stock
from tfshapecheck.runtime.engines.native.loading import load_ops
from tfshapecheck.runtime.engines.native.vectorizing import CHECK_SHAPES, CHECK_VALUES
from tfshapecheck.runtime.graph import marks, origins, sources
from tfshapecheck.runtime.graph.sources import ShapeOf, Source

# The op's three lists of inputs.
_TENSORS, _SIZES, _VALUES = range(3)
# XLA has no array for these.
_HANDLES = (tf.variant, tf.resource)


def emit_checks(program: Program, inputs: Sequence[Source], site: Site) -> tf.Operation:
    """Adds the one op that fails if a check of `program` does."""
    if functions.is_for_the_mlir_bridge():  # which compiles no op from a library
        return stock.emit_checks(program, inputs, site)
    load_ops()
    graph = tf.compat.v1.get_default_graph()
    # A tensor from another graph or device gives only its shape, so it is not captured or copied.
    local = [
        source.tensor
        for source in inputs
        if isinstance(source, ShapeOf)
        and source.tensor.graph is graph
        and source.tensor.dtype not in _HANDLES
    ]
    device = local[0].device if local else ""
    tensors = [tensor for tensor in local if not device or tensor.device == device]
    direct = set(map(id, tensors))
    lists = tuple(
        _TENSORS
        if isinstance(source, ShapeOf) and id(source.tensor) in direct
        else _SIZES
        if origins.origin(source) is origins.Origin.SHAPES
        else _VALUES
        for source in inputs
    )
    order, attrs = _attributes(program, lists)
    integers = sources.read([inputs[index] for index in order[len(tensors) :]])
    types = private.AttrValue()
    types.list.SetInParent()
    types.list.type.extend(tensor.dtype.as_datatype_enum for tensor in tensors)
    attrs = {**attrs, "T": types, "whereabouts": _text(site.whereabouts)}
    op = private.create_op(graph, CHECK_SHAPES, [*tensors, *integers], "tfshapecheck", attrs)
    if device:
        private.place(op, device)
    return op


def emit_value_check(
    tensor: Any, low: Any, high: Any, closed: bool, finite: bool, lead: str, whereabouts: str
) -> tf.Operation:
    """Adds the op that fails on the first element of `tensor` that is out of range or not finite.

    Args:
        tensor: Of an integer or a float type.
        low: The least value allowed: a scalar tensor of that type, or None.
        high: The same for the top of the range, which is allowed only if `closed`.
        closed: Whether the range includes `high`.
        finite: Whether infinities are refused. NaN always is.
        lead: What the message says before the element's index.
        whereabouts: The message's last line.
    """
    load_ops()
    attrs = {
        "T": private.AttrValue(type=tensor.dtype.base_dtype.as_datatype_enum),
        "low_count": private.AttrValue(i=int(low is not None)),
        "high_count": private.AttrValue(i=int(high is not None)),
        "closed": private.AttrValue(b=closed),
        "finite": private.AttrValue(b=finite),
        "lead": _text(lead),
        "whereabouts": _text(whereabouts),
        **private.NOT_CLUSTERED,
        **marks.AS_CHECK,
    }
    inputs = [tf.convert_to_tensor(one) for one in (tensor, low, high) if one is not None]
    graph = tf.compat.v1.get_default_graph()
    return private.create_op(graph, CHECK_VALUES, inputs, "tfshapecheck_values", attrs)


@functools.lru_cache(maxsize=512)
def _attributes(program: Program, lists: tuple[int, ...]) -> tuple[list[int], dict[str, Any]]:
    """The program's inputs in the op's order, and the attributes that call sites share."""
    order = sorted(range(len(lists)), key=lists.__getitem__)
    positions = {number: position for position, number in enumerate(order)}
    return order, {
        "program": private.AttrValue(s=encoding.encode(program, positions, len(order))),
        "size_count": private.AttrValue(i=lists.count(_SIZES)),
        "value_count": private.AttrValue(i=lists.count(_VALUES)),
        **private.NOT_CLUSTERED,
        **marks.AS_CHECK,
    }


def _text(text: str) -> Any:
    return private.AttrValue(s=encoding.utf8(text))
