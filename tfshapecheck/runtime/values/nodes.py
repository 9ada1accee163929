"""Adds a check of a tensor's numbers to a graph."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfshapecheck.core.report import Site
from tfshapecheck.runtime import config
from tfshapecheck.runtime.compat import value_nodes, vectorized_maps
from tfshapecheck.runtime.graph import graph_notes, marks
from tfshapecheck.runtime.values import sharing, verdicts
from tfshapecheck.runtime.values.limits import NUMBER, Allowed, holder, rounded

ENFORCES = "_tfshapecheck_values"  # the attribute of the node that raises


def emit(tensor: Any, allowed: Allowed, name: str, site: Site) -> tf.Operation:
    lead = f"{site.subject}: {name}"
    with marked():
        # Or a tape would trace a gradient for the check.
        numbers = tf.stop_gradient(tensor) if tensor.dtype.is_floating else tensor
        if config.ACTIVE.get().engine == "native":
            op = _native(numbers, allowed, lead, site.whereabouts)
        else:
            _, op = _stock(numbers, allowed, lead, site.whereabouts)
    graph_notes.of(op.graph).checked[op] = [tensor]
    return op


@contextlib.contextmanager
def marked() -> Iterator[None]:
    """Marks the nodes that the block adds, so that `verify` can tell them from the user's."""
    graph = tf.compat.v1.get_default_graph()
    count = len(graph.operations)
    with tf.name_scope("tfshapecheck_values"):
        yield
    for op in graph.operations[count:]:
        # A placeholder is a capture, which the user's ops share.
        if op.type != "Placeholder" and op not in graph_notes.of(graph).checked:
            value_nodes.mark(op, marks.PART)


def assertion(holds: Any, words: Sequence[Any], whereabouts: str) -> tf.Operation:
    data: list[Any] = []
    for word in words:
        if isinstance(word, tf.Tensor):
            data.append(word)
        elif data and isinstance(data[-1], str):
            data[-1] += str(word)
        else:
            data.append(str(word))

    def fail() -> tf.Operation:
        return _enforcing(
            tf.raw_ops.Assert(condition=holds, data=[*data, whereabouts], summarize=32)
        )

    # In a branch, the message has only the rows that fail, and not the first rows of all.
    return _unless(holds, fail) if vectorized_maps.is_tracing_a_row() else fail()


def _unless(holds: Any, fail: Callable[[], tf.Operation]) -> tf.Operation:
    return tf.group(tf.cond(holds, tf.no_op, fail))


def _enforcing(op: tf.Operation) -> tf.Operation:
    value_nodes.mark(op, ENFORCES)
    graph_notes.of(op.graph).checked[op] = []
    return op


def _stock(tensor: Any, allowed: Allowed, lead: str, whereabouts: str) -> tuple[Any, tf.Operation]:
    limits = verdicts.operands(allowed, tensor.dtype)
    holds, index, number = sharing.call(verdicts.first_fault, tensor, *limits)
    words = [lead, index, "is", number, "but must be ", *allowed.words()]
    return holds, assertion(holds, words, whereabouts)


def _native(tensor: Any, allowed: Allowed, lead: str, whereabouts: str) -> tf.Operation:
    from tfshapecheck.runtime.engines import native  # on first use, to keep the import quick

    def kernel(dtype: tf.DType, limits: Allowed) -> tf.Operation:
        numbers = tensor
        if holder(tensor.dtype) != tensor.dtype:
            numbers = sharing.call(verdicts.widened, tensor)
        numbers = tf.cast(numbers, dtype)
        return _enforcing(native.emit_value_check(numbers, *limits, lead, whereabouts))

    exact = _in_one_dtype(allowed, tensor.dtype)
    if exact and not tf.config.get_visible_devices("GPU"):
        return kernel(*exact)
    # The kernel reads on the host, and takes only limits of the numbers' dtype. So the stock ops
    # judge, and it runs on a failure alone. That is for XLA, which drops their Assert.
    holds, check = _stock(tensor, allowed, lead, whereabouts)
    limits = exact or _nearest_in_one_dtype(allowed, tensor.dtype)
    with tf.control_dependencies([check]):
        return _unless(holds, lambda: kernel(*limits))


def _in_one_dtype(allowed: Allowed, dtype: tf.DType) -> tuple[tf.DType, Allowed] | None:
    """A dtype that holds both the numbers and the limits, and the range in it."""
    low, high, closed, finite = allowed
    if isinstance(low, NUMBER):
        low = rounded(low, dtype)
    if isinstance(high, NUMBER) and closed:
        high = rounded(high, dtype)
    for common in (holder(dtype), tf.int64, tf.float64):
        if all(_holds(common, one) for one in (holder(dtype), low, high) if one is not None):
            return common, Allowed(_constant(low, common), _constant(high, common), closed, finite)
    return None


def _holds(dtype: tf.DType, what: Any) -> bool:
    """Whether `dtype` has this number exactly, or each number of this dtype or tensor."""
    if isinstance(what, NUMBER):
        in_range = float(dtype.min) <= what < float(dtype.max)
        return in_range and np.array(what, dtype.as_numpy_dtype).item() == what
    other = getattr(what, "dtype", what)
    if dtype.is_integer:
        return bool(other.is_integer and dtype.min <= other.min and other.max <= dtype.max)
    return bool(other == dtype or (dtype == tf.float64 and other.size < 8))


def _constant(limit: Any, dtype: tf.DType) -> Any:
    if isinstance(limit, NUMBER):
        return tf.constant(np.array(limit, dtype.as_numpy_dtype))
    return None if limit is None else tf.cast(limit, dtype)


def _nearest_in_one_dtype(allowed: Allowed, dtype: tf.DType) -> tuple[tf.DType, Allowed]:
    """The same range, written with other limits."""
    limits = verdicts.operands(allowed, dtype)
    if dtype.is_floating:
        return tf.float64, verdicts.for_floats(limits)
    first, last, exists = verdicts.integer_ends(limits, holder(dtype))
    return holder(dtype), Allowed(tf.where(exists, first, 1), tf.where(exists, last, 0), True)
