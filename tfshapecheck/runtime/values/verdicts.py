"""Judges a tensor's numbers with TensorFlow's ops, on the device that holds them.

Only ops that a GPU, XLA and DTensor all have are used. That rules out `Min` and any comparison of
int32s, which a GPU leaves to the host, as well as `ArgMin`, `Pad`, `Cumprod` and `UnravelIndex`.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
import tensorflow as tf

from tfshapecheck.runtime.compat import value_nodes
from tfshapecheck.runtime.values import sharing
from tfshapecheck.runtime.values.limits import NUMBER, Allowed, fitted, holder

# A CPU has no Cast from these.
_OPAQUE = ("fnuz", "float4_e2m1fn", "int2")


def operands(allowed: Allowed, dtype: tf.DType) -> Allowed:
    """`allowed` for the functions below, with a tensor for each limit."""
    low, high, closed, finite = fitted(allowed, dtype)
    kind = tf.float64 if dtype.is_floating else holder(dtype)
    low, high = (tf.constant(one, kind) if isinstance(one, NUMBER) else one for one in (low, high))
    return Allowed(low, high, closed, finite)


def holds(tensor: Any, *allowed: Any) -> Any:
    """Whether every number is allowed."""
    numbers = widened(tensor)
    if numbers.dtype.is_floating:
        ends = (tf.cast(reduce(numbers), tf.float64) for reduce in (tf.reduce_min, tf.reduce_max))
        verdict = for_floats(Allowed(*allowed)).hold_for(*ends)
    else:
        first, last, exists = integer_ends(Allowed(*allowed), numbers.dtype)
        if numbers.dtype == tf.int64:  # which takes fewer passes
            verdict = exists & (tf.reduce_max(numbers) <= last) & tf.reduce_all(numbers >= first)
        else:
            verdict = exists & tf.reduce_all(_between(numbers, first, last))
    # Not tf.size, which vectorized_map divides by the number of rows, even by 0.
    return verdict | tf.reduce_any(tf.equal(tf.shape(_on_device(numbers), tf.int64), 0))


def first_fault(tensor: Any, *allowed: Any) -> tuple[Any, Any, Any]:
    """Whether every number is allowed and, if not, the first that is not: its index, and itself."""
    numbers = widened(tensor)
    dtype, verdict = numbers.dtype, holds(numbers, *allowed)
    shown = tf.float32 if dtype.is_floating and dtype.size < 4 else dtype  # for Assert to print
    carried = _on_device(numbers)

    def find() -> tuple[Any, Any]:
        wide = tf.cast(carried, tf.float64 if dtype.is_floating else tf.int64)
        # The extra entry serves an empty tensor, for which XLA compiles this branch too.
        flat = tf.concat([tf.reshape(wide, [-1]), tf.zeros([1], wide.dtype)], 0)
        if dtype.is_floating:
            good = for_floats(Allowed(*allowed)).hold_for(flat, flat)
        else:
            *ends, exists = integer_ends(Allowed(*allowed), dtype)
            good = exists & _between(flat, *ends)
        first = tf.argmax(tf.cast(~good, tf.float32))
        sizes, axes = tf.maximum(tf.shape(wide, tf.int64), 1), tf.range(tf.shape(tf.shape(wide))[0])
        strides = tf.reduce_prod(tf.where(tf.expand_dims(axes, 1) < axes, sizes, 1), axis=1)
        return tf.cast(first // strides % sizes, tf.int32), tf.cast(tf.gather(flat, first), shown)

    if not sharing.can_share():
        return verdict, *find()
    # Finding the number takes more passes, so only a failure pays for them.
    return verdict, *tf.cond(verdict, lambda: (tf.shape(carried), tf.zeros([], shown)), find)


def widened(tensor: Any) -> Any:
    """The same numbers, in their dtype's holder."""
    cast = functools.partial(tf.cast, tensor, holder(tensor.dtype))
    if not tensor.dtype.name.endswith(_OPAQUE):
        return cast()
    return value_nodes.by_device({"CPU": lambda: _looked_up(tensor)}, cast)


def _looked_up(tensor: Any) -> Any:
    """`Fingerprint` is the one op that reads any dtype, and a byte has only 256 fingerprints."""
    codes = np.arange(256, dtype=np.uint8)
    numbers = codes.view(tensor.dtype.as_numpy_dtype).astype(holder(tensor.dtype).as_numpy_dtype)
    known, seen = (
        tf.bitcast(tf.fingerprint(tf.reshape(one, [-1, 1])), tf.int64) for one in (codes, tensor)
    )
    order = tf.argsort(known)
    found = tf.gather(order, tf.searchsorted(tf.gather(known, order), seen))
    return tf.reshape(tf.gather(numbers, found), tf.shape(tensor))


def _on_device(numbers: Any) -> Any:
    """The same bits. A GPU copies int32s to the host even for their shape, or to enter a branch."""
    return tf.bitcast(numbers, tf.uint32) if numbers.dtype == tf.int32 else numbers


def _between(numbers: Any, first: Any, last: Any) -> Any:
    # A number below `first` wraps around, so that one comparison tests both ends.
    unsigned = tf.uint64 if first.dtype.size == 8 else tf.uint32
    numbers, first, last = (tf.cast(one, unsigned) for one in (_on_device(numbers), first, last))
    return numbers - first <= last - first


def integer_ends(allowed: Allowed, dtype: tf.DType) -> tuple[Any, Any, Any]:
    """The first and the last number of `dtype` that are allowed, and whether there is any."""
    low = tf.constant(dtype.min, dtype) if allowed.low is None else allowed.low
    high = tf.constant(dtype.max, dtype) if allowed.high is None else allowed.high
    tests = []
    if allowed.high is not None and not allowed.closed:
        tests.append(high > high.dtype.min)
        high -= 1
    if low.dtype.max > dtype.max:
        tests.append(low <= dtype.max)
    if high.dtype.min < dtype.min:
        tests.append(high >= dtype.min)
    first, last = _clamped(low, dtype), _clamped(high, dtype)
    return first, last, functools.reduce(tf.logical_and, tests, first <= last)


def _clamped(limit: Any, dtype: tf.DType) -> Any:
    if limit.dtype.min < dtype.min:
        limit = tf.maximum(limit, dtype.min)
    return tf.cast(tf.minimum(limit, dtype.max) if limit.dtype.max > dtype.max else limit, dtype)


def for_floats(allowed: Allowed) -> Allowed:
    low, high, closed, finite = allowed
    return Allowed(_as_float64(low, up=True), _as_float64(high, up=not closed), closed, finite)


def _as_float64(limit: Any, up: bool) -> Any:
    """`limit`, or else the next float in that direction."""
    if limit is None:
        return None
    near = tf.cast(limit, tf.float64)
    if limit.dtype.is_floating or limit.dtype.size < 8:
        return near
    overflows = near >= float(limit.dtype.max)
    back = tf.cast(tf.where(overflows, tf.zeros_like(near), near), limit.dtype)
    falls_short = ~overflows & (back < limit) if up else overflows | (back > limit)
    towards = tf.constant(math.inf if up else -math.inf, tf.float64)
    return tf.where(falls_short, tf.math.nextafter(near, towards), near)
