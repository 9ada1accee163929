"""Ties a value to a check where only what is fetched runs: in a session, or a pruned function."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tfshapecheck.runtime.compat import private
from tfshapecheck.runtime.reading import nests

# Keras's crossentropies look for these producers, to go back to the logits.
_ACTIVATIONS = {"Softmax": tf.nn.softmax, "Sigmoid": tf.sigmoid}


def after(check: tf.Operation, value: Any) -> Any:
    """A copy of `value` that cannot be fetched without running `check`."""
    if tf.is_symbolic_tensor(value):
        with tf.control_dependencies([check]):
            result = _copy(value)
    # Of these, only the numbers are copied: static shapes are read off their other parts.
    elif isinstance(value, tf.IndexedSlices):
        result = tf.IndexedSlices(after(check, value.values), value.indices, value.dense_shape)
    elif isinstance(value, tf.RaggedTensor | tf.SparseTensor):
        result = value.with_values(after(check, value.values))
        if isinstance(value, tf.SparseTensor):
            result.set_shape(value.shape)
    elif nests.is_composite(value):
        parts = [after(check, part) for part in tf.nest.flatten(value, expand_composites=True)]
        return tf.nest.pack_sequence_as(value, parts, expand_composites=True)
    else:
        return value
    for name, mark in private.keras_marks(value).items():
        setattr(result, name, mark)
    return result


def _copy(tensor: Any) -> Any:
    if activation := _ACTIVATIONS.get(tensor.op.type):
        return activation(tensor.op.inputs[0], name="checked")
    if tensor.dtype in (tf.int32, tf.int64) and tensor.shape.rank == 1:
        return tensor[:]  # TensorFlow reads a partly known shape through a slice, not an Identity
    return tf.identity(tensor, name="checked")
