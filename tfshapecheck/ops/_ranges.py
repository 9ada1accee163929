"""The conditions that a rule puts on the values of an argument."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfshapecheck.core.matching.constraints import Range
from tfshapecheck.core.report import Site
from tfshapecheck.core.sizes import vectors
from tfshapecheck.ops import _row_bounds
from tfshapecheck.runtime import config, values
from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.compat.keras_objects import is_placeholder
from tfshapecheck.runtime.graph import sizes, tying
from tfshapecheck.runtime.graph.sources import Source, Unreadable
from tfshapecheck.runtime.values import nodes, sharing

_FEW = 32  # numbers, up to which a Python loop is quicker than a call of NumPy


def passes(value: Any, low: int, high: Any, distinct: bool) -> bool:
    """Whether an eager argument certainly passes. It may raise if that is not numbers."""
    if config.ACTIVE.get().level != "all":
        return True
    if (array := values.host_array(value)) is None:
        if type(high) is tuple:
            return not tf.reduce_any(_outside(tf.cast(value, tf.int64), low, high))
        return not distinct and values.passes(value, values.Allowed(low, high))
    if array.size > _FEW:
        return _many_pass(array, low, high) and not (distinct and np.bincount(array).max() > 1)
    numbers = array.ravel().tolist()
    bounds = itertools.cycle(high) if type(high) is tuple else itertools.repeat(high)
    for number in numbers:
        if not low <= number < next(bounds):
            return False
    return not distinct or len(set(numbers)) == len(numbers)


def _many_pass(array: Any, low: int, high: Any) -> bool:
    if type(high) is tuple:
        return all(_many_pass(array[..., at], low, bound) for at, bound in enumerate(high))
    if low == 0 and array.dtype.kind == "i" and high <= 1 << (8 * array.itemsize - 1):
        # Read as unsigned, a negative number is too large, so one pass tests both ends.
        return bool(array.view(array.dtype.str.replace("i", "u")).max() < high)
    return values.passes(array, values.Allowed(low, high))


def check(
    one: Range,
    arguments: Mapping[str, Any],
    given: Mapping[str, Any],
    sources: Sequence[Source],
    site: Callable[[], Site],
) -> tf.Operation | None:
    """Raises if the argument is known and breaks the condition. Else gives the op to wait for."""
    name, low, value = one.argument, one.low, arguments[one.argument]
    if is_placeholder(value) or any(isinstance(source, Unreadable) for source in sources):
        return None
    if isinstance(value, tf.RaggedTensor):
        value, name = value.flat_values, f"{name}.flat_values"
    value = _numbers(value)
    if value is None:
        return None
    if _row_bounds.are_needed(one):
        value, high = _suspects(value, low, _row_bounds.of(one, arguments, given))
    elif isinstance(one.high, tuple) and len(set(one.high)) == 1:  # one bound serves all columns
        high = sizes.materialize(one.high[0], sources)
    elif vectors.is_vector(one.high):
        value, high = _suspects(value, low, sizes.materialize(one.high, sources))
    else:
        high = sizes.materialize(one.high, sources)
    op = values.check(value, values.Allowed(low, high), name, site)
    if not one.distinct:
        return op
    with tying.after(op):
        return _check_distinct(name, value, site) or op


def _numbers(value: Any) -> Any:
    """`value` at hand, or None if it holds no real numbers, which TensorFlow will report."""
    if type(value) is not private.EagerTensor or values.host_array(value) is not None:
        value = values.at_hand(value)
    if tf.is_tensor(value):
        return value if value.dtype.is_integer or value.dtype.is_floating else None
    if value.dtype.kind == "b":
        return value.astype(np.int32)
    return value if value.dtype.kind in "iufV" else None  # bfloat16 is of kind V


def _outside(value: Any, low: int, high: Any) -> Any:
    return (value < low) | (value >= high)


def _suspects(value: Any, low: int, high: Any) -> tuple[Any, Any]:
    """Turns bounds that broadcast to `value` into one, which the same entry is first to break."""
    value, high = values.at_hand(value), values.at_hand(high)
    if not (tf.is_tensor(value) or tf.is_tensor(high)):
        bad = _outside(value, low, high)
        if not bad.any():
            return low, None
        return np.where(bad, value, low), int(np.broadcast_to(high, bad.shape).flat[bad.argmax()])
    with nodes.marked():
        value, high = tf.cast(value, tf.int64), tf.cast(high, tf.int64)
        value, high = sharing.call(_suspects_in_graph, value, low, high)
    return value, high


def _suspects_in_graph(value: Any, low: int, high: Any) -> tuple[Any, Any]:
    limits = tf.zeros_like(value) + high
    bad = _outside(value, low, limits)
    # The extra entry serves a tensor that is empty.
    first = tf.argmax(tf.concat([tf.reshape(tf.cast(bad, tf.float32), [-1]), [0]], 0))
    limit = tf.gather(tf.concat([tf.reshape(limits, [-1]), [0]], 0), first)
    return tf.where(bad, value, low), limit


def _check_distinct(name: str, value: Any, site: Callable[[], Site]) -> tf.Operation | None:
    """For a vector of indices into itself."""
    demand = "but must differ from each entry before it"
    if not tf.is_tensor(value := values.at_hand(value)):
        repeats = np.delete(np.arange(value.size), np.unique(value, return_index=True)[1])
        if not repeats.size:
            return None
        raise values.error(site(), f"{name}[{repeats[0]}] is {value[repeats[0]]}, {demand}")
    where = site()
    with nodes.marked():
        holds, first, number = sharing.call(_first_repeat, value)
        words = [f"{where.subject}: {name}", first, "is", number, demand]
        return nodes.assertion(holds, words, where.whereabouts)


def _first_repeat(value: Any) -> tuple[Any, Any, Any]:
    value = tf.reshape(value, [-1])
    count = tf.shape(value)[0]
    places = tf.range(count)
    earliest = tf.gather(tf.math.unsorted_segment_min(places, value, count), value)
    first = tf.reduce_min(tf.where(earliest < places, places, count))
    return first >= count, first, tf.reduce_sum(tf.where(tf.equal(places, first), value, 0))
