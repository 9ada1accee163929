"""The conditions that a rule puts on the values of an argument."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfshapecheck.core import vectors
from tfshapecheck.core.constraints import Range
from tfshapecheck.core.report import Site
from tfshapecheck.runtime import private, sizes, tying, values
from tfshapecheck.runtime.keras_objects import is_placeholder
from tfshapecheck.runtime.sources import Source, Unreadable


def all_pass(ranges: Iterable[tuple[str, int, Any, bool]], arguments: Mapping[str, Any]) -> bool:
    """Whether eager arguments certainly pass."""
    for argument, low, high, distinct in ranges:
        value = arguments[argument]
        if type(value) in (list, tuple) and all(type(item) is int for item in value):
            value = np.asarray(value)
        if isinstance(high, tuple):
            is_array = type(value) in (private.EagerTensor, np.ndarray)
            if (
                not is_array
                or (array := np.asarray(value)).dtype.kind != "i"
                or _outside(array, low, high).any()
            ):
                return False
        elif not values.passes(value, values.Allowed(low, high)) or (
            distinct and _repeats(np.asarray(value)).any()
        ):
            return False
    return True


def check(
    one: Range, value: Any, sources: Sequence[Source], site: Callable[[], Site]
) -> tf.Operation | None:
    """Raises if `value` is known and breaks the condition. Otherwise gives the op to wait for."""
    if is_placeholder(value) or any(isinstance(source, Unreadable) for source in sources):
        return None
    name, low, high = one.argument, one.low, sizes.materialize(one.high, sources)
    if vectors.is_vector(one.high):
        value, high = _suspects(value, low, high)
    op = values.check_range(value, low, high, name=name, site=site)
    if not one.distinct:
        return op
    with tying.after(op):
        return _check_distinct(name, value, site) or op


def _known(value: Any) -> Any:
    """`value` as an array, or None if only a run can tell."""
    if not any(map(tf.is_tensor, tf.nest.flatten(value))):
        return np.asarray(value)
    return tf.get_static_value(tf.convert_to_tensor(value))


def _outside(value: Any, low: int, high: Any) -> Any:
    return (value < low) | (value >= high)


def _suspects(value: Any, low: int, high: Any) -> tuple[Any, Any]:
    """Turns a bound for each column into one bound, which the same entry is the first to break."""
    array, bounds = _known(value), _known(high)
    if array is not None and bounds is not None:
        bad = _outside(array, low, bounds) if array.dtype.kind in "iu" else np.False_
        if not bad.any():
            return low, None
        return np.where(bad, array, low), int(bounds[bad.argmax() % len(bounds)])
    value = tf.cast(value, tf.int64)
    limits = tf.zeros_like(value) + tf.cast(high, tf.int64)
    bad = _outside(value, low, limits)
    # The extra entry serves a tensor that is empty.
    first = tf.argmax(tf.pad(tf.reshape(tf.cast(bad, tf.int32), [-1]), [[0, 1]]))
    limit = tf.gather(tf.pad(tf.reshape(limits, [-1]), [[0, 1]]), first)
    return tf.where(bad, value, low), limit


def _repeats(array: Any) -> Any:
    """Flags each entry that an earlier one equals."""
    repeated = np.ones(array.shape, bool)
    repeated[np.unique(array, return_index=True)[1]] = False
    return repeated


def _check_distinct(name: str, value: Any, site: Callable[[], Site]) -> tf.Operation | None:
    """For a vector of indices into itself."""
    demand = "but must differ from each entry before it"
    array = _known(value)
    if array is not None:
        repeated = _repeats(array)
        if not repeated.any():
            return None
        index = repeated.argmax()
        raise values.error(site(), f"{name}[{index}] is {array[index]}, {demand}")
    where = site()
    with tf.name_scope("tfshapecheck_values"):
        value = tf.reshape(value, [-1])
        count = tf.size(value)
        places = tf.range(count)
        earliest = tf.gather(tf.math.unsorted_segment_min(places, value, count), value)
        first = tf.reduce_min(tf.where(earliest < places, places, count))
        number = tf.reduce_sum(tf.where(tf.equal(places, first), value, 0))
        data = [f"{where.subject}: {name}", first, "is", number, demand, where.whereabouts]
        return tf.raw_ops.Assert(condition=first >= count, data=data)
