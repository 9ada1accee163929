"""The ops that TensorFlow lacks, without their checks."""

from __future__ import annotations

from typing import Any

import tensorflow as tf


def almost_equal(
    x: Any, y: Any, rtol: Any = 1e-5, atol: Any = 1e-8, name: str | None = None
) -> Any:
    """Whether `abs(x - y) <= atol + rtol * abs(y)`, for each pair of elements.

    `x` and `y` broadcast. An infinity is almost equal only to itself, and NaN to nothing.
    """
    with tf.name_scope(name or "almost_equal"):
        hint = next((value.dtype for value in (x, y) if tf.is_tensor(value)), None)
        x = tf.convert_to_tensor(x, dtype_hint=hint)
        y = tf.convert_to_tensor(y, dtype_hint=x.dtype)
        is_exact = tf.equal(x, y)
        if x.dtype.is_integer:
            x, y = tf.cast(x, tf.float64), tf.cast(y, tf.float64)
        gap = tf.abs(x - y)
        return is_exact | (tf.math.is_finite(gap) & (gap <= atol + rtol * tf.abs(y)))


def unbroadcast(input: Any, shape: Any, name: str | None = None) -> Any:
    """Sums `input` down to `shape`, over the axes that `broadcast_to` would add or stretch."""
    with tf.name_scope(name or "unbroadcast"):
        input = tf.convert_to_tensor(input)
        shape = tf.convert_to_tensor(shape, dtype_hint=tf.int32)
        known = tf.get_static_value(shape)
        if known is not None and input.shape.rank is not None:
            aligned = [1] * (input.shape.rank - len(known)) + known.tolist()
            axes = [axis for axis, size in enumerate(aligned) if size == 1]
        else:
            axes = tf.raw_ops.BroadcastGradientArgs(s0=tf.shape(input, shape.dtype), s1=shape).r1
        return tf.reshape(tf.reduce_sum(input, axes), shape)
